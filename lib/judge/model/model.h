/* Everything that the evidence says about one run, in memory that grows with its files and processes only. */
#pragma once

#include "judge/model/commands.h"
#include "judge/model/files.h"
#include "judge/model/memory.h"
#include "judge/model/network.h"
#include "judge/model/samples.h"

typedef VEC(struct event *) events;

/* A blind spot that names the daemon or survivor behind it. */
struct delegation {
    struct event *event;
    unsigned affects;
    const char *excused_by; /* the trusts line for it, which the judge fills in */
};

static inline bool event_is_delegation(const struct event *event)
{
    return event->type == EVENT_BLIND && !event->blind.dropped &&
           (event->blind.survivor || event->blind.addresses.size || event->blind.argv.size);
}

struct model {
    struct event *run, *end, *host, *failed_check;
    size_t run_count;
    uint64_t event_count;
    int64_t earliest, latest;
    unsigned covered;
    /* For each aspect, the first sign that some of it is missing: recorded and then lost, or never seen. */
    struct event *dropped[ASPECT_COUNT], *unseen[ASPECT_COUNT];
    VEC(struct delegation) delegations; /* these are not in `unseen` */
    struct event *altered;
    bool misnamed; /* as in the blind event */
    bool redacted;
    strings unmatched; /* regular expressions that the output did not match before it was redacted */
    events gaps;       /* the first few of any kind, to show */
    events denials;    /* the last few */
    struct event *breach;
    events verdicts; /* of the latest judgement in the evidence */
    struct files files;
    struct commands commands;
    struct network network;
    struct memory memory;
    struct samples samples;
    struct map comparisons;
};

/* Why some aspect is not known in full. */
struct gap {
    char *reason; /* the caller frees it; NULL if there is no gap */
    const char *remedy;
    const struct event *event;
};

struct model *model_new(void);
void model_observe(struct model *model, const struct event *event);
/* With `dropped_only`, blind spots do not count: only events that were there and are missing. */
struct gap model_gap(const struct model *model, unsigned aspects, bool dropped_only);
/* The comparison of a source with a path or an address; the other is "". With both "", that with all flows.
 */
const struct event *model_comparison(const struct model *model, const char *source, const char *path,
                                     const char *address);
struct figures {
    uint64_t wall_time, cpu_time, peak_memory;
    uint64_t read, written; /* of files */
    uint64_t sent, received;
};

struct figures model_figures(const struct model *model);
/* Where relative paths start; "/" if the evidence does not say. */
const char *model_directory(const struct model *model);
void model_free(struct model *model);
DEFINE_CLEANUP(model)

void events_cleanup(events *list);
