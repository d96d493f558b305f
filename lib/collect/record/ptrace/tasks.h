/* The table of traced threads, and the requests of ptrace(2) that the tracer makes of them. */
#pragma once

#include <sys/user.h>

#include "collect/record/ptrace/state.h"

/* NULL if it is not traced. */
struct traced_task *task_find(const struct tracer *tracer, pid_t tid);
/* Adds a process, with its first thread. `parent` may be NULL. */
struct traced_task *task_add_process(struct tracer *tracer, pid_t pid, const struct traced_task *parent);
struct traced_task *task_add_thread(struct tracer *tracer, pid_t tid, const struct traced_task *sibling);
/* Frees the task, and its process if that has no other. */
void task_remove(struct tracer *tracer, struct traced_task *task);
/* Makes the other threads of the task's process stop, so that they are resumed as the process now needs. */
void task_interrupt_siblings(const struct tracer *tracer, const struct traced_task *task);

/* ptrace(2), with numbers for its last two arguments. */
long task_request(int request, pid_t tid, uint64_t address, uint64_t data);
/* Lets a stopped task run to its next stop. `signal` is delivered to it, unless it is 0. */
void task_resume(const struct traced_task *task, int signal);
/* Returns false if the task has been killed, or does not run native code. */
bool task_read_registers(const struct traced_task *task, struct user_regs_struct *registers);
/* What the call returned, for a task that is being ended inside it. Returns false if that is not known. */
bool task_read_result(const struct traced_task *task, int64_t *result);
/* For a task that has entered a call: the kernel does not make the call, and it returns this. */
void task_skip_call(const struct traced_task *task, int64_t result);
/* For a task that is stopped at the return of a call. */
void task_set_result(const struct traced_task *task, int64_t result);
uint64_t registers_stack_pointer(const struct user_regs_struct *registers);
/* Changes an argument, such as ARG1, that the kernel has yet to read. */
void task_set_argument(const struct traced_task *task, unsigned argument, uint64_t value);
