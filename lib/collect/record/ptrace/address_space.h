/* What the tracer reports of a process's memory: the calls that change it, its peak, and the stack of a
 * crash. */
#pragma once

#include "collect/record/ptrace/state.h"

/* For mmap, munmap, mremap, brk and mprotect. Returns whether the call's return is wanted. */
bool mapping_entered(struct tracer *tracer, struct traced_task *task);
void mapping_succeeded(struct tracer *tracer, struct traced_task *task, int64_t result);

/* In bytes. */
uint64_t address_space_resident(const struct tracer *tracer, pid_t tid);
/* Call it whenever the address space may be about to go. */
void address_space_report_peak(struct tracer *tracer, struct traced_task *task);
/* The task is stopped at a signal that will kill it. */
void address_space_report_crash(struct tracer *tracer, struct traced_task *task);
