/* Accounts for the wall time of a run: what the processes on its critical path did, and which took longest.
 */
#pragma once

#include "judge/cause/critical_path.h"

/* What the processes of one program spent on one thing. */
struct time_account {
    const struct process_node *node; /* the latest of them */
    size_t processes;
    enum wait_kind kind; /* WAIT_KIND_NONE for CPU time, and for a program's total */
    const char *object;
    int64_t amount;
};

typedef VEC(struct time_account) time_accounts;

struct process_time {
    const struct process_node *node;
    int64_t amount;
    int64_t from; /* the start of its longest step, if it is on the path */
};

typedef VEC(struct process_time) process_times;

/* Each list but `steps` has the largest amount first. All are empty if the evidence has no real times. */
struct wall_time {
    int64_t total;
    path_steps steps;
    process_times on_path;  /* the steps, added up by process */
    time_accounts programs; /* the same by program */
    time_accounts accounts; /* the same by program and by what it did, as far as that is known */
    int64_t unaccounted;    /* the rest of `total` */
    process_times slowest;  /* each process, with the time in which it was alive and had no child */
};

void wall_time_init(struct wall_time *time, const struct process_tree *tree);
void wall_time_cleanup(struct wall_time *time);

/* What the process spent most of its life on, other than its children. The amount is 0 if nothing is known.
 */
struct time_account main_activity(const struct process_node *node);
