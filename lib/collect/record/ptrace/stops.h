/* Handles what waitpid(2) reports of a traced thread, and resumes it. */
#pragma once

#include "collect/record/ptrace/state.h"

void stop_handle(struct tracer *tracer, pid_t tid, int wait_status);
/* The same once nothing is recorded any more. It needs no state. */
void stop_pass(pid_t tid, int wait_status);
