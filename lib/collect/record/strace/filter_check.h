/*
 * Finds out whether an imported log was filtered. A log does not state strace's options, so a filter shows
 * only where the calls that are left contradict how every program behaves: it starts with certain calls, it
 * ends by calling exit, and it gets each descriptor from a call, which returns the lowest free number.
 * A filter that leaves no contradiction cannot be found.
 */
#pragma once

#include "collect/record/strace/line_parser.h"
#include "collect/record/strace/syntax.h"

struct step;

/* Empty when zeroed. */
struct omissions {
    unsigned kinds;   /* a bit for each kind of call that was seen */
    bool dynamic;     /* glibc's dynamic loader ran */
    bool exit_notice; /* some process exited */
    /* A descriptor was in use that no call had made. It is `reopened` if it cannot have been inherited. */
    bool unexplained, reopened;
};

/* Takes each entry of the log in a pass of its own. `call` is NULL unless the entry is a whole call. */
void omissions_survey(struct omissions *omissions, const struct entry *entry,
                      const struct spelled_call *call);
/* Takes each call that returned, before it is followed. */
void omissions_check_descriptors(struct omissions *omissions, struct step *step);
/* Why the calls that were surveyed cannot be all that were made, or NULL. */
const char *omissions_missing_calls(const struct omissions *omissions);
/* The aspects that are in doubt because the calls that make sockets may have been left out. */
unsigned omissions_hidden_sockets(const struct omissions *omissions);
