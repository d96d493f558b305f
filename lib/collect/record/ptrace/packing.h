/* The tracer's part in making a pack and in replaying one. packing.c explains it. */
#pragma once

#include "collect/pack/path_walk.h"
#include "collect/pack/readings.h"
#include "collect/record/ptrace/state.h"

struct packing {
    const struct pack_setup *setup;
    struct journal *journal;
    struct file_tree *tree;
    struct readings readings;
    struct shown_files shown_files; /* only in a replay */
    struct path_outcome outcome;
    struct buf scratch;
    struct map inherited; /* the struct file_status of each descriptor above 2 that the command began with */
    bool has_described_process;

    /* In a replay, one task at a time may be making another. */
    struct pid_steering steering;
    pid_t cloning;
    pids waiting_to_clone;
    struct map given_ports; /* the set of those (uint64_t) that a replay has asked for */
};

/* `command` is held before its exec. */
struct packing *packing_new(const struct pack_setup *setup, struct traced_task *command);
/* Writes the rest of the index, and frees `tracer->packing`. */
void packing_finish(struct tracer *tracer);

/* It may set `task->call.packing_awaits`, or `task->call.held`, and then resumes the task itself later. */
void packing_call_entered(struct tracer *tracer, struct traced_task *task);
/* Call it for a call with `packing_awaits`. */
void packing_call_returned(struct tracer *tracer, struct traced_task *task, int64_t result);
void packing_cloned(struct tracer *tracer, struct traced_task *parent, struct traced_task *child);
/* The task is stopped before the first instruction of a new program. */
void packing_executed(struct tracer *tracer, struct traced_task *task);
void packing_task_ended(struct tracer *tracer, struct traced_task *task);
