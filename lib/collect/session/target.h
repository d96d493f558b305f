/* What a session records, from its start to its end: a command and all that it starts, or running processes.
 */
#pragma once

#include "collect/session/collector.h"
#include "collect/session/output_tee.h"
#include "sys/child.h"

struct target_options {
    strings command;
    int64_t pid;
    const char *cgroup;
    bool whole_host;
    const char *user;
    int64_t timeout, grace;
    bool keep_environment;
    bool stdout_taken;           /* our results go there, so the command's output is shown on stderr */
    bool dies_with_us;           /* nothing of the command may run unwatched, even after a kill -9 of us */
    const sigset_t *signal_mask; /* the command's, if the caller has blocked signals of its own; or NULL */
};

struct ending {
    const char *reason;
    bool attached, has_status;
    int wait_status;
    int exec_errno; /* why the command could not be started */
    size_t survivors;
    uint64_t lost;    /* events, as the session counts them */
    int cancelled_by; /* the signal that told us to end, or 0 */
    int64_t cancelled_at;
};

struct target;

/* Blocks the signals that it handles, so call it before starting threads. */
struct target *target_open(const struct target_options *options, struct timeline *timeline);
const struct scope *target_scope(const struct target *target);
/* Lets a held command run, and starts the clock. */
int target_begin(struct target *target);
/* Readable when target_has_ended() should be asked again. */
int target_fd(const struct target *target);
/* Handles signals, exits and deadlines. `followed` are live processes known to collectors. */
bool target_has_ended(struct target *target, const pids *followed);
/* True for the first event in which the command writes to our own terminal by its name, past the relay. */
bool target_misses_output(struct target *target, const struct event *event);
/* Ends an attachment early. A command is left to finish. */
void target_abandon(struct target *target);
/* Whether the command's output is still being copied, after the end. */
bool target_is_busy(struct target *target);
/* Emits the `end` event. */
struct ending target_finish(struct target *target);
void target_free(struct target *target);
DEFINE_CLEANUP(target)
