/* What the tracer does when a thread stops at a system call. */
#pragma once

#include <sys/ptrace.h>

#include "collect/record/ptrace/state.h"

/* For a syscall-enter-stop or a seccomp stop. It sets `task->call.awaited` if the return is wanted. */
void call_entered(struct tracer *tracer, struct traced_task *task, const struct __ptrace_syscall_info *info);
void call_returned(struct tracer *tracer, struct traced_task *task, int64_t result);
/* The task has gone while its call was awaited, and nothing shows whether the call ran. */
void call_cut_short(struct tracer *tracer, struct traced_task *task);
