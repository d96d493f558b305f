/* The life of a traced process: fork, exec, signals and exit. */
#pragma once

#include "collect/record/ptrace/state.h"

void clone_entered(struct tracer *tracer, struct traced_task *task, enum call_role role);
/* `parent` has made the task `tid`, which is traced already. Returns that. */
struct traced_task *clone_succeeded(struct tracer *tracer, struct traced_task *parent, pid_t tid);

/* Call it once the operands have been gathered. */
void exec_entered(struct tracer *tracer, struct traced_task *task);
/* The task has started a program, and now has the id of its process. It had `old_tid`. */
void exec_succeeded(struct tracer *tracer, struct traced_task *task, pid_t old_tid);

/* Reports a process that was running before it was traced, with its open files. */
void process_adopted(struct tracer *tracer, struct traced_task *task);
/* For a signal-delivery-stop. */
void signal_arrived(struct tracer *tracer, struct traced_task *task, int number);
/* For the stop before a task exits, when it still has its memory and files. */
void task_exiting(struct tracer *tracer, struct traced_task *task, int wait_status);
/* Reports the end of a task, and of its process if it is the leader, which ends last. */
void task_ended(struct tracer *tracer, struct traced_task *task, int wait_status);
