/* What a session asks of each collector. */
#pragma once

#include "collect/session/timeline.h"
#include "sys/cgroup.h"

/* The processes to collect from. */
struct scope {
    enum {
        SCOPE_COMMAND,
        SCOPE_PROCESS,
        SCOPE_CGROUP,
        SCOPE_HOST
    } kind;
    pid_t pid;                   /* the held command, or the process attached to */
    const struct cgroup *cgroup; /* NULL if there is none, or none could be made */
    bool other_users;            /* the invoker asked for processes that are not, or not only, their own */
};

/* Kills a command's whole tree, and gives "enforced" as the reason for its end. */
void scope_kill(const struct scope *scope);

/* Adds the processes that are in scope now. */
void scope_members(const struct scope *scope, pids *members);

/* All calls come from the session's one draining thread. Those that may be NULL say so. */
struct collector {
    int wake_fd; /* readable when it wants to be drained before the next tick; or -1 */
    /* Moves what the kernel has gathered to the timeline. Returns the time up to which that is complete. */
    int64_t (*drain)(struct collector *collector);
    /* Adds the live processes that it has followed. May be NULL. */
    void (*members)(struct collector *collector, pids *members);
    /* Whether, with the processes gone, something of theirs is still under way. May be NULL. */
    bool (*is_busy)(struct collector *collector);
    /* Detaches and adds its last events. */
    void (*finish)(struct collector *collector);
    void (*release)(struct collector *collector);
};

struct collector_plan {
    const char *name;
    unsigned covers;
    bool required; /* otherwise its failure is reported and the run goes on */
    struct collector *(*start)(const struct scope *scope, struct timeline *timeline, const void *options);
    const void *options;
};
