/* The interface between a session and its collectors. session.c explains how their events are ordered. */
#pragma once

#include "collect/session/timeline.h"
#include "sys/cgroup.h"
#include "sys/held_threads.h"

/* The processes to collect from. */
struct scope {
    enum {
        SCOPE_COMMAND,
        SCOPE_PROCESS,
        SCOPE_CGROUP,
        SCOPE_HOST
    } kind;
    pid_t pid;                   /* the command, which has not called exec yet, or the process attached to */
    const struct cgroup *cgroup; /* NULL if there is none, or none could be made */
    bool other_users;            /* the invoker asked for processes that are not, or not only, their own */
};

/* Kills a command's whole process tree, and records END_REASON_ENFORCED as the reason for its end. */
void scope_kill(const struct scope *scope);

/* Gives a command that has not called exec yet a seccomp filter. */
int scope_install_filter(const struct scope *scope, struct bytes program);

/* Appends the processes that are in scope now. */
void scope_members(const struct scope *scope, pids *members);

/*
 * A running collector. begin() and release() are called on the thread that called session_run(), and the
 * other operations on the drain thread. An operation is required unless it says that it may be NULL.
 */
struct collector {
    int wake_fd; /* readable when the collector wants to be drained before the next tick; or -1 */
    /* The ASPECT_* flags that it covers in the place of a later plan, which is then not used. */
    unsigned also_covers;
    /* If it traces the processes, the way to have their threads stopped for a snapshot. */
    struct hold_server *hold_server;

    /* Called once every collector has started and none will fork. It starts the collector's own threads, and
     * adds the first events of one that may be released unused (see starter.c). May be NULL. */
    int (*begin)(struct collector *collector);
    /* Moves what the kernel has buffered to the timeline. Returns the collector's watermark: the time up to
     * which it has added all its events. */
    int64_t (*drain)(struct collector *collector);
    /* Appends the live processes that the collector follows. May be NULL. */
    void (*members)(struct collector *collector, pids *members);
    /* Whether the session must go on although the processes have ended, for instance because their sockets
     * are still sending. May be NULL. */
    bool (*is_busy)(struct collector *collector);
    /* Detaches from the kernel and adds the last events. It is not called if the session fails to start. */
    void (*finish)(struct collector *collector);
    /* Frees the collector. */
    void (*release)(struct collector *collector);
};

/* How to start a collector. */
struct collector_plan {
    const char *name; /* that of its tool, without "ks-" */
    unsigned covers;  /* the ASPECT_* flags that become a blind spot if it cannot start */
    bool required;    /* a failure to start ends the session; otherwise it is reported and the run goes on */
    struct collector *(*start)(const struct scope *scope, struct timeline *timeline, const void *options);
    /* May be NULL. It is tried before start(), on any thread and while other collectors are starting, so it
     * must neither fork nor leave a thread running. If it returns NULL, start() is called to try again or say
     * why. */
    struct collector *(*start_concurrently)(const struct scope *scope, struct timeline *timeline,
                                            const void *options);
    const void *options;
};
