/*
 * Replaces with placeholders what another run of the same thing would have in another form: the run's
 * directory, temporary names, pids, ports that the kernel chose, addresses, and times.
 *
 * Whatever it replaces can hide a difference. So it does not go by appearance alone: the run's own events
 * must show that a name was temporary, or that a number was one of its pids or ports.
 */
#pragma once

#include "base/map.h"
#include "evidence/normalize/times.h"
#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct normalizer {
    char *directory;
    int64_t earliest, latest;
    int64_t replayed_start, replayed_duration; /* of the run whose clock the command was shown; or 0 */
    struct run_times times;
    struct map parents;         /* the parent's pid (uint32_t), by each recorded pid */
    struct map ports;           /* a set of uint32_t */
    struct map temporary_names; /* a set of last components */
    struct map plain_names;     /* the set of those in which nothing looks random */
    struct map random_tokens;   /* the random parts of the others; a bool says that mktemp made it */
};

/* Where a text is from. */
struct text_origin {
    uint32_t pid; /* the process that chose it, or 0 */
    /* It is printed output, a log or a report. Nothing in the events tells a measured duration or an address
     * from a setting, so those are replaced only in such a text. */
    bool is_log;
};

/* Give it every event, then the temporary names, then the names of the files that the run leaves, and then
 * call normalizer_finish(). */
void normalizer_observe(struct normalizer *normalizer, const struct event *event);
void normalizer_add_temporary(struct normalizer *normalizer, const char *name);
/* Says that one of the temporary names has a random part, even if that happens to read as a word. */
void normalizer_add_drawn(struct normalizer *normalizer, const char *name);
void normalizer_add_lasting(struct normalizer *normalizer, const char *name);
void normalizer_finish(struct normalizer *normalizer);
void normalizer_cleanup(struct normalizer *normalizer);

/* Whether a file that was created exclusively at this path seems to come from mktemp or the like. */
bool path_looks_like_mktemp(const char *path);
/* Whether a person could have chosen the name, or it has the digest of some data. */
bool name_may_be_data(const char *name);

/* Appends each name in the text that is in the set `names`, with a space before it. */
void find_names(struct buf *out, struct bytes text, const struct map *names);

/* Appends a path or an argument with placeholders for the directory, whole temporary names and pids in /proc.
 */
void normalize_exactly(const struct normalizer *normalizer, struct buf *out, const char *text);
/* Appends a line with every placeholder. Returns whether one of them stands for a date or a time of day. */
bool normalize_loosely(const struct normalizer *normalizer, struct buf *out, struct bytes line,
                       struct text_origin origin);
