/*
 * What a session records: either a command with all its descendants, or processes that are already running.
 */
#pragma once

#include "collect/session/collector.h"
#include "collect/session/output_tee.h"
#include "sys/child.h"

/* How a command is started, where that is not as usual. Any of the pointers may be NULL. */
struct command_start {
    /* As in struct child_setup. */
    char *const *environment;
    struct pid_steering *steering;
    pid_t wanted_pid;
    int (*prepare)(const void *context);
    const void *context;

    /* Runs in our own process once the command has been forked. It leaves a message if it fails. */
    int (*forked)(const void *context);
    /* Gets what is typed to the command while the terminal echoes it, with CEOF for an end of file. */
    struct buf *typed;
    /* For the `run` event. */
    int64_t replays, replays_duration;
};

struct target_options {
    /* One of these four says what to record. */
    strings command;
    int64_t pid;
    const char *cgroup;
    bool whole_host;

    const char *user; /* who runs the command; NULL for the invoker */
    int64_t timeout;  /* 0 for none */
    int64_t stall;    /* the run also times out after this long without progress; 0 for never */
    int64_t grace;    /* how long to wait for processes that should be ending */
    bool keep_environment;
    bool stdout_taken;           /* our results go to stdout, so the command's output is shown on stderr */
    bool dies_with_us;           /* nothing of the command may run unrecorded, even if we get SIGKILL */
    const sigset_t *signal_mask; /* the command's, if the caller has blocked signals of its own; or NULL */
    struct command_start start;
};

/* How a recording ended. */
struct ending {
    const char *reason; /* the name of an enum end_reason */
    bool attached;      /* the target was not a command of ours */
    bool has_status;    /* the command exited, so wait_status is valid */
    int wait_status;
    int exec_errno;      /* why the command could not be started */
    size_t survivors;    /* processes that outlived the recording */
    uint64_t lost;       /* the number of lost events, which session_run() fills in */
    char hindrance[128]; /* the reason of the last hindered event, or ""; likewise */
    bool stalled;        /* the timeout was that of `stall` */
    int cancelled_by;    /* the first signal that told us to end, or 0 */
    int64_t cancelled_at;
};

struct target;

/* Attaches, or forks the command and holds it before exec. This blocks the signals that the target handles,
 * so call it before starting threads. */
struct target *target_open(const struct target_options *options, struct timeline *timeline);
const struct scope *target_scope(const struct target *target);
/* Lets the command exec, and starts the clock for the timeout. */
int target_begin(struct target *target);
/* A descriptor that is readable when target_has_ended() should be called again. */
int target_fd(const struct target *target);
/* Handles signals, exits and deadlines. `followed` are the live processes that the collectors know. */
bool target_has_ended(struct target *target, const pids *followed);

/*
 * Snapshots. Once they are enabled, the target stops short of ending the processes or of passing on a signal
 * that may end them. It then has a trigger, and neither signals nor reaps anything until it is resumed.
 */
void target_enable_snapshots(struct target *target);
/* The word for the `snapshot` event, or NULL if no snapshot is wanted. */
const char *target_snapshot_trigger(const struct target *target);
/* Whether target_resume() is going to signal every process, and not only the first or none. */
bool target_will_end_all(const struct target *target);
/* Sends the signals that were put off. */
void target_resume(struct target *target);
/* Times the run out, unless it is ending already. */
void target_stall(struct target *target);
/* Whether the command's output is waiting for whoever reads ours. */
bool target_output_is_held_up(const struct target *target);
/* When we were first told to end, or 0. */
int64_t target_cancelled_at(const struct target *target);
/* Appends the live processes of a command. */
void target_list_tree(const struct target *target, pids *tree);

/* True for the first event in which the command writes to our real terminal by its name, which bypasses the
 * output tee. */
bool target_misses_output(struct target *target, const struct event *event);
/* Ends the recording of attached processes early. A command is left to finish. */
void target_abandon(struct target *target);
/* Whether the command's last output is still being copied after its end. */
bool target_is_busy(struct target *target);
/* Emits the `end` event. */
struct ending target_finish(struct target *target);
void target_free(struct target *target);
DEFINE_CLEANUP(target)
