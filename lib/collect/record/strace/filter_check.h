/* Finds out whether strace's filters left calls out of an imported log. */
#pragma once

#include "collect/record/strace/step.h"

/* Start with it zeroed. */
struct filter_check {
    unsigned groups;  /* the enum call_group of each call that was seen */
    bool dynamic;     /* glibc's dynamic loader ran */
    bool exit_notice; /* some process exited */
    bool unexplained; /* a descriptor was in use that no call had made */
    bool reopened;    /* such a descriptor had been closed before, so it cannot have been inherited */
};

/* Takes each entry of the first pass over the log. `call` is NULL unless the entry is a whole call. */
void filter_check_scan(struct filter_check *check, const struct log_entry *entry,
                       const struct call_text *call);
/* After the first pass, returns why the calls in the log cannot be all that were made, or NULL. */
const char *filter_check_missing_calls(const struct filter_check *check);

/* Takes each call of the second pass that returned, before its handler does. */
void filter_check_call(struct filter_check *check, struct step *step);
/* After the second pass, returns the aspects that are in doubt because sockets may have been made unseen. */
unsigned filter_check_hidden_sockets(const struct filter_check *check);
