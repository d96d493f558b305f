/* What the two jobs of a snapshot share: what it is to be of, and what has been copied from the processes. */
#pragma once

#include "collect/coredump/cores.h"
#include "collect/symbols/mixed_stack.h"
#include "collect/symbols/perf_map.h"
#include "sys/held_threads.h"

struct captured_thread {
    pid_t tid;
    uint64_t futex; /* the address of the lock that it waits for, or 0 */

    struct snapshot snapshot;          /* its program counter is 0 if nothing is known */
    struct buf stack;                  /* what `snapshot` borrows */
    bool notices_stop;                 /* its call would fail or return early */
    bool has_registers;                /* all of them, and not only the two that /proc shows */
    struct python_stack *python_stack; /* NULL if its process has no interpreter */
};

struct captured_process {
    pid_t pid;
    bool outside;  /* it is not a part of the run */
    bool readable; /* whoever asked for the recording may read its memory */
    VEC(struct captured_thread) threads;
    bool lacks_core; /* one was wanted, and could not be written */
    regions code;
    regions files; /* for each file, one region from its first mapping to the end of its variables */
    struct python python;
    struct perf_map *perf_map; /* NULL if it has no generated code */
};

/* The monitor fills in the first group of fields. */
struct hang_capture {
    const char *trigger;
    int64_t idle, deadline;
    pids members;
    bool stops_all;             /* even the threads that could notice it */
    struct hold_server *server; /* a reference; NULL if nobody of ours traces the processes */
    core_files cores;
    struct binaries binaries; /* its rights are those with which memory is read too */

    VEC(struct captured_process) processes;
    struct map queued; /* the set of their pids */
    size_t thread_count, outside_count, stack_bytes;
};

/* It takes a struct hang_capture, as the `release` of a job does. */
void hang_capture_free(void *context);
