/*
 * A finding is the verdict on one claim while it is being worked out. A claim's judging function reads the
 * model through it, and fills it in with the functions below. decide.c then checks the result.
 *
 * Functions named unknown_if_*() test for one reason why the evidence may be misleading. If it applies, they
 * conclude UNKNOWN and return true. Otherwise they leave the finding alone.
 */
#pragma once

#include "judge/claims/claim.h"
#include "judge/work/rerun_request.h"

struct passes;
struct trust;

struct finding {
    const struct model *model;
    struct anchor anchor;
    const struct trust *trust;   /* NULL if nothing is trusted */
    const struct passes *passes; /* NULL unless a claim has WANTS_PASSES */

    /* For the claims about a project. */
    struct project_work **work; /* where finding_work() keeps its result for all findings on this model */
    const globs *disclosed;     /* those of the `discloses` lines */
    struct rerun_request *rerun_request; /* where to ask for one, or NULL */

    enum result result;
    struct buf reason, advice;
    struct buf evidence; /* a list of the cited events, as text */
    size_t cited;        /* how many those are */
    bool witnessed;      /* one of them shows the result by itself; see cite_witness() */
    bool unseen;         /* an UNKNOWN is due to how the run was recorded, and not to what it did */

    /* Aspects that the result needs on top of the claim's struct requirement, even if it is witnessed. */
    unsigned needs_complete;  /* these must have no gap of any kind */
    unsigned needs_undropped; /* these must have no dropped event, and may have blind spots */

    struct buf skipped; /* the first reason given to note_skipped() */
    const struct event *skipped_event;
    struct buf trusted; /* the `trusts` lines that the result rests on */
    strings scratch;    /* owns what the functions below return */
};

/* Sets the result, replaces the reason and clears `witnessed`. */
void conclude(struct finding *finding, enum result result, const char *format, ...) PRINTF(3, 4);
void add_reason(struct finding *finding, const char *format, ...) PRINTF(2, 3);
/* Replaces the advice, which is shown unless the claim passes. */
void advise(struct finding *finding, const char *format, ...) PRINTF(2, 3);

/* Adds an event to the evidence, unless it is NULL or enough have been cited. */
void cite(struct finding *finding, const struct event *event);
/* Cites a witness: an event that shows the result just concluded, whatever else the recording missed. Call it
 * after conclude(). */
void cite_witness(struct finding *finding, const struct event *event);
void clear_citations(struct finding *finding);

/* Notes that something was not examined, so that only a witnessed result can stand. `event` may be NULL. */
void note_skipped(struct finding *finding, const struct event *event, const char *format, ...) PRINTF(3, 4);
void note_trusts_lines(struct finding *finding, const char *lines);

/* These format a path, or a command's words, for a reason. The text is quoted where needed, and is valid as
 * long as the finding. `exec` may be NULL. */
const char *format_path(struct finding *finding, const char *path);
const char *format_command(struct finding *finding, const struct event *exec);

/* Returns a copy of the event, or of NULL, that is valid as long as the finding. */
const struct event *finding_keep_event(struct finding *finding, const struct event *event);

/* Applies if the evidence does not say in which order different processes did things. */
bool unknown_if_unordered(struct finding *finding);
/* Applies if the tracer may be why the process did not succeed. `process` may be NULL. */
bool unknown_if_hindered(struct finding *finding, const struct process *process);

void finding_cleanup(struct finding *finding);
