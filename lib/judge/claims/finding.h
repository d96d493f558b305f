/*
 * What a claim's judging function works with, and what it fills in.
 *
 * A finding starts as UNKNOWN. The judging function proposes a result, and finding_judge() lets a PASS or
 * FAIL stand only if the evidence meets the requirement in the table of claims. A function can add to that
 * requirement, and can never take from it.
 */
#pragma once

#include "judge/claims/claim.h"
#include "judge/model/model.h"

struct trust;

struct finding {
    const struct model *model;
    struct anchor anchor;
    const struct trust *trust; /* NULL if nothing is trusted */
    enum result result;
    bool witnessed; /* a cited event shows the result */
    /* Beyond the table's requirement, the result holds only if these aspects are known in full. */
    unsigned needs_complete;
    /* It holds only if no event of these was dropped. Blind spots do not undo it. */
    unsigned needs_undropped;
    /* Why the first thing that was not examined was passed over. Only a witnessed result outlives it. */
    struct buf skipped;
    const struct event *skipped_event;
    struct buf trusted; /* the trusts lines that the result rests on */
    struct buf reason, advice, evidence;
    size_t cited;
    strings scratch;
};

/* Sets the result and starts the reason again. */
void conclude(struct finding *finding, enum result result, const char *format, ...) PRINTF(3, 4);
void add_reason(struct finding *finding, const char *format, ...) PRINTF(2, 3);
void advise(struct finding *finding, const char *format, ...) PRINTF(2, 3);
/* Points to an event, unless it is NULL or enough have been cited. */
void cite(struct finding *finding, const struct event *event);
/* Cites an event that shows the result just concluded, whatever else the evidence lacks. */
void cite_witness(struct finding *finding, const struct event *event);
/* Notes that something was not examined. `event` may be NULL. */
void note_skipped(struct finding *finding, const struct event *event, const char *format, ...) PRINTF(3, 4);
void note_trust(struct finding *finding, const char *lines);
/* A path, or a command's words, for a reason. Quoted where needed; valid as long as the finding. */
const char *format_path(struct finding *finding, const char *path);
const char *format_command(struct finding *finding, const struct event *exec);
/* Judges a claim, and turns the result UNKNOWN if what it rests on is missing. */
void finding_judge(struct finding *finding, const struct claim *claim);
void finding_cleanup(struct finding *finding);

/* The claim's globs, and their other spellings through the links known from `first` to `last`. */
void finding_globs(const struct finding *finding, const struct claim *claim, enum phase first,
                   enum phase last, globs *set);
/* Concludes UNKNOWN, and returns true, if a glob names nothing that ever existed: most likely a typo. */
bool unknown_if_never_existed(struct finding *finding, const struct claim *claim);

/* The same if the evidence does not say in which order different processes did things. */
bool unknown_if_unordered(struct finding *finding);

/* Whether a word with a secret taken out of it might have matched the pattern. */
bool could_be_redacted(const char *pattern, const char *word);
/* Concludes UNKNOWN, and returns true, if a changed or read path that was redacted might be a match. */
bool unknown_if_redacted(struct finding *finding, const globs *set, bool reads);

/* One side of a comparison: a path, and what is known of the tree there before or after the run. */
struct side {
    char *path;
    const struct path_node *root;
    const char *link_target;
    enum phase phase;
};

struct side side_open(const struct finding *finding, const char *path, enum phase phase);
/* What was at a place in that phase, or NULL. Noting what the answer rests on is why it takes the finding. */
const struct event *side_fact(struct finding *finding, const struct side *side, const struct path_node *node);
void side_cleanup(struct side *side);
/* Concludes UNKNOWN for want of a side's digest. */
void conclude_unhashed(struct finding *finding, const struct side *side, const char *path);
/* Concludes UNKNOWN because `event` may or may not have changed the place. */
void conclude_possible_change(struct finding *finding, const struct path_node *node,
                              const struct event *event);
/* Adds what the kernel saw written to the place and, if nothing, where the run did write. */
void explain_writes(struct finding *finding, const struct path_node *node);
