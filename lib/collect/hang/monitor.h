/*
 * Watches what the processes of a session wait for: it samples their waits, notices a stall, and takes
 * snapshots of their threads. Every function is called on the session's drain thread, and none waits for
 * long.
 */
#pragma once

#include "collect/coredump/cores.h"
#include "collect/hang/job.h"
#include "sys/held_threads.h"

struct hang_monitor;

struct hang_monitor_options {
    struct sink *sink;
    enum rights rights;         /* with which the processes' memory and files are read */
    int64_t stall;              /* 0 if progress is of no interest */
    int64_t grace;              /* the time in which a cancelled run must have written its evidence */
    struct hold_server *server; /* may be NULL */
    const struct cores *cores;  /* may be NULL */
};

struct hang_monitor *hang_monitor_new(const struct hang_monitor_options *options);
/* Takes each event of the session. */
void hang_monitor_observe(struct hang_monitor *monitor, const struct event *event);
/* Passes on what its jobs have found, and gives up on those that are late. `cancelled_at` may be 0. */
void hang_monitor_tick(struct hang_monitor *monitor, int64_t cancelled_at);

bool hang_monitor_wants_sample(const struct hang_monitor *monitor);
void hang_monitor_sample(struct hang_monitor *monitor, const pids *members);
/* For something that no event shows. */
void hang_monitor_note_progress(struct hang_monitor *monitor);
/* Whether the run had stalled by `time`, up to which it has had all the events. */
bool hang_monitor_has_stalled(const struct hang_monitor *monitor, int64_t time);

enum snapshot_phase {
    SNAPSHOT_NONE,
    SNAPSHOT_CAPTURING,
    SNAPSHOT_CAPTURED, /* the threads stay stopped until hang_monitor_release() */
    SNAPSHOT_RESOLVING,
};

enum snapshot_phase hang_monitor_phase(const struct hang_monitor *monitor);
/* Begins a snapshot. If the last one is still resolving its stacks, that is cut short. `ends_all` says that
 * none of the processes will run on. */
void hang_monitor_capture(struct hang_monitor *monitor, const char *trigger, const pids *members,
                          bool ends_all);
void hang_monitor_release(struct hang_monitor *monitor);

/* Adds the last events. */
void hang_monitor_finish(struct hang_monitor *monitor);
void hang_monitor_free(struct hang_monitor *monitor);
