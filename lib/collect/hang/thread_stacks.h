/* The stacks of a snapshot. They are copied while the threads are stopped, and get their names afterwards. */
#pragma once

#include "collect/hang/captured.h"
#include "collect/hang/job.h"

/* Copies the stacks and notes the mappings of one process. `held` is empty, or has each of its threads. */
void thread_stacks_copy(struct hang_capture *capture, struct captured_process *process,
                        const held_threads *held);
/* Starts a job that emits a `stack` event for each thread. It needs the processes no more. */
struct job *thread_stacks_resolve(struct hang_capture *capture);
