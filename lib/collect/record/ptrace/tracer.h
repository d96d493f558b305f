/* The tracer's process. */
#pragma once

#include "collect/record/ptrace/state.h"

/* What the tracer sends through its socket once it has attached, or has failed to. */
struct tracer_greeting {
    int error;       /* an errno, or 0 */
    bool can_borrow; /* pidfd_getfd(2) is allowed, which capturing traffic needs */
};

/* The main function of the helper process. `setup` is a struct tracer_setup. */
void tracer_run(void *setup);
