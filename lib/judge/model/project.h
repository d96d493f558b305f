/* The project as it was last examined, and what a coding agent last said about it. */
#pragma once

#include "evidence/stream/event.h"

/* Each pointer is NULL if the evidence has no such event. */
struct project {
    struct event *checkout; /* the latest, unless that is the one from before the run */
    events edits;           /* those that followed it */
    struct event *rerun;    /* likewise */

    struct event *said;
    events sentences; /* those that followed it */
};

void project_observe(struct project *project, const struct event *event);
void project_cleanup(struct project *project);
