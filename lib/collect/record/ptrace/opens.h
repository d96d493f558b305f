/* Calls that open a file. */
#pragma once

#include "collect/record/ptrace/state.h"

/* Call it once the call's path has been read. */
void open_entered(struct tracer *tracer, struct traced_task *task);
/* Adds the opened file to the call's message. */
void open_succeeded(struct tracer *tracer, struct traced_task *task, int fd);
