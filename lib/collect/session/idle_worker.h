/*
 * A thread that does its owner's work ahead of time, on CPU time that nothing else wants. The two take turns,
 * so what they share needs no other lock. The owner has the turn except between idle_worker_lend() and
 * idle_worker_reclaim().
 */
#pragma once

#include "base/alloc.h"

struct idle_worker;

/*
 * `step` does a short piece of work, and returns whether more is waiting. The caller must have the right to
 * raise a thread's priority, which takes CAP_SYS_NICE. Returns NULL if no thread can be made.
 */
struct idle_worker *idle_worker_new(bool (*step)(void *context), void *context);
void idle_worker_lend(struct idle_worker *worker);
/* Waits for the end of the current step, which it lets run at the owner's priority. */
void idle_worker_reclaim(struct idle_worker *worker);
/* The owner must have the turn. */
void idle_worker_free(struct idle_worker *worker);
DEFINE_CLEANUP(idle_worker)
