/*
 * The model of one run: everything that the evidence says about it, in memory that grows with the number of
 * files and processes, and not with the number of events.
 *
 * The model also knows what the evidence lacks. An aspect (enum aspect) is one kind of activity, such as
 * reads or network traffic. A gap is a reason why an aspect is not known in full: no collector covered it, a
 * collector reported a blind spot, or events were dropped.
 */
#pragma once

#include "judge/model/accesses.h"
#include "judge/model/activity.h"
#include "judge/model/commands.h"
#include "judge/model/files.h"
#include "judge/model/lineage.h"
#include "judge/model/memory.h"
#include "judge/model/network.h"
#include "judge/model/project.h"
#include "judge/model/redirections.h"
#include "judge/model/samples.h"
#include "judge/model/thread_dump.h"

/* A blind spot where work went to a process that was not recorded: a daemon outside the recording, or a
 * process that survived it. The event names that process, so a `trusts` line can excuse the blind spot. */
struct delegation {
    struct event *event;
    unsigned affects;       /* aspects */
    const char *excused_by; /* the text of that line, or NULL; trust_finish() sets it */
};

static inline bool event_is_delegation(const struct event *event)
{
    return event->type == EVENT_BLIND && !event->blind.dropped &&
           (event->blind.survivor || event->blind.addresses.size || event->blind.argv.size);
}

/* Each pointer to an event is NULL if the evidence has no such event. */
struct model {
    struct event *run, *end;
    struct event *host;         /* the first collector event, which describes the host */
    struct event *failed_check; /* the command of ks-run --check, if it failed */
    struct event *breach;       /* ks-run --enforce killed the command */
    size_t run_count;
    uint64_t event_count;
    int64_t earliest, latest;
    bool in_progress; /* the run is being judged while it goes on, so it is no gap that it has no end */

    /* What the evidence lacks. */
    unsigned covered;                    /* the aspects that some collector watched */
    struct event *dropped[ASPECT_COUNT]; /* the first sign that events of an aspect were seen and then lost */
    struct event *unseen[ASPECT_COUNT];  /* the first blind spot of an aspect, not counting delegations */
    VEC(struct delegation) delegations;
    events gaps;           /* the first few of all of these, for reports */
    struct event *altered; /* damage after which even the readable events may be wrong */
    bool misnamed;         /* a path that the recorder resolved itself may name the wrong file */
    bool redacted;
    strings unmatched; /* regular expressions that the output did not match before it was redacted */

    /* What the run did. */
    struct files files;
    struct commands commands;
    struct activity activity;
    struct redirections redirections;
    struct thread_dump thread_dump;
    struct network network;
    struct memory memory;
    struct samples samples;
    struct lineage lineage;
    struct accesses accesses;
    struct project project;
    struct map comparisons; /* see model_comparison() */
    events denials;         /* the last few by ks-jail */

    events verdicts; /* those of the latest judgement in the evidence */
};

/* Why some aspect is not known in full. */
struct gap {
    char *reason; /* the caller frees it; NULL if there is no gap */
    const char *remedy;
    const struct event *event;
};

/* The totals of a run. */
struct figures {
    uint64_t wall_time, cpu_time, peak_memory;
    uint64_t read, written; /* bytes of files */
    unsigned covered;       /* the aspects that some collector watched */
    bool read_unknown;      /* the recording left the reads out */
    uint64_t sent, received;
};

struct model *model_new(void);
void model_observe(struct model *model, const struct event *event);
void model_free(struct model *model);
DEFINE_CLEANUP(model)

/* Returns the first gap in any of the aspects. */
struct gap model_gap(const struct model *model, unsigned aspects);
/* The same, except that blind spots do not count. */
struct gap model_gap_ignoring_blind_spots(const struct model *model, unsigned aspects);
/* The same, except that the processes which outlived the recording do not count. */
struct gap model_gap_ignoring_survivors(const struct model *model, unsigned aspects);
bool model_has_gap(const struct model *model, unsigned aspects);

/* Returns the comparison of `source` with a path or with the flows to an address, or NULL. The one that is
 * not meant is "". If both are "", it is the comparison with all flows. */
const struct event *model_comparison(const struct model *model, const char *source, const char *path,
                                     const char *address);
struct figures model_figures(const struct model *model);
/* Where relative paths start; "/" if the evidence does not say. */
const char *model_directory(const struct model *model);
