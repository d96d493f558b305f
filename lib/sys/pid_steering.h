/* Chooses the id of the next task in our pid namespace. That needs CAP_CHECKPOINT_RESTORE over the namespace.
 */
#pragma once

#include <sys/types.h>

struct pid_steering {
    int last_pid;  /* /proc/sys/kernel/ns_last_pid, open for writing; or -1, and then nothing is steered */
    pid_t resumed; /* its value before pid_steering_begin(), or 0 */
};

/* The next task gets `wanted` if that is free and below pid_max. For 0 this does nothing. Processes that
 * start threads meanwhile must share a gate with the caller; see base/thread.h. */
void pid_steering_begin(struct pid_steering *steering, pid_t wanted);
/* Later tasks get the ids that they would have got. */
void pid_steering_end(struct pid_steering *steering);
