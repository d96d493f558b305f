/* The state of a target, which target.c and target_ending.c share. */
#pragma once

#include "collect/session/target.h"

#define NEVER INT64_MAX

/* A signal that has yet to be passed on to the command. */
struct deferred_signal {
    int number;
    bool from_terminal;
    int64_t came_at;
};

struct target {
    const struct target_options *options;
    struct sink *sink;
    struct scope scope;
    struct cgroup *cgroup;

    int signal_fd;
    sigset_t handled_signals, original_mask;
    bool signalled; /* we have had a signal that asks a program to end */

    int64_t began_at, ended_at, give_up_at, kill_at;
    enum end_reason end_reason;
    struct ending ending;

    /* For snapshots. */
    const char *trigger; /* of the one that is being waited for, or NULL */
    VEC(struct deferred_signal) deferred;
    int64_t signal_lag; /* how much later than they came those are passed on */
    bool takes_snapshots, timeout_deferred;

    /* For a command. */
    struct child child;
    struct output_tee *tee;
    struct terminal *terminal; /* belongs to the tee; NULL if we have no terminal */
    bool bypassed_terminal;    /* target_misses_output() has returned true */
    int watchdog;
    pids foreign_children; /* the session leader, and earlier children such as a process substitution */
    pids survivors;

    /* For attached processes. */
    int pidfd, cgroup_events;
    bool was_populated;
    int64_t next_poll_at;
};

static inline bool is_command(const struct target *target)
{
    return target->scope.kind == SCOPE_COMMAND;
}
