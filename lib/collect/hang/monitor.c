#include "collect/hang/monitor.h"

#include "base/host.h"
#include "base/units.h"
#include "collect/hang/capture.h"
#include "collect/hang/progress.h"
#include "collect/hang/thread_stacks.h"
#include "collect/hang/wait_sampler.h"

#define CAPTURE_TIMEOUT (10 * SECOND)
#define CAPTURE_TIMEOUT_WITH_CORES MINUTE
#define RESOLVE_TIMEOUT (20 * SECOND)
/* For a job that has only a few system calls left to make. */
#define END_TIMEOUT (250 * MILLISECOND)
#define CPU_POLLS_PER_STALL 4
/* A longer gap between two ticks means that we were stopped ourselves, most likely with the command. */
#define SUSPENSION (2 * SECOND)

struct hang_monitor {
    struct hang_monitor_options options;
    struct progress progress;
    int64_t ticked_at, cancelled_at;

    struct wait_sampler *sampler; /* NULL once it has been given up on */
    struct job *sampling;

    enum snapshot_phase phase;
    struct hang_capture *capture;
    struct job *job; /* that of the phase */
    int64_t deadline;
};

struct hang_monitor *hang_monitor_new(const struct hang_monitor_options *options)
{
    struct hang_monitor *monitor = NEW(struct hang_monitor);

    monitor->options = *options;
    monitor->ticked_at = host_now();
    monitor->progress.last = monitor->ticked_at;
    monitor->sampler = wait_sampler_new(options->rights);
    return monitor;
}

/* Waits and stalls. */

void hang_monitor_observe(struct hang_monitor *monitor, const struct event *event)
{
    if (monitor->options.stall)
        progress_observe(&monitor->progress, event);
}

void hang_monitor_note_progress(struct hang_monitor *monitor)
{
    monitor->progress.last = host_now();
}

static bool wants_waits(const struct hang_monitor *monitor)
{
    return monitor->sampler && !monitor->sampling && host_now() >= wait_sampler_due_at(monitor->sampler);
}

static bool wants_cpu_time(const struct hang_monitor *monitor)
{
    int64_t stall = monitor->options.stall;
    return stall && host_now() - monitor->progress.polled_at >= stall / CPU_POLLS_PER_STALL;
}

bool hang_monitor_wants_sample(const struct hang_monitor *monitor)
{
    bool holds_threads = monitor->phase == SNAPSHOT_CAPTURING || monitor->phase == SNAPSHOT_CAPTURED;
    return !holds_threads && (wants_waits(monitor) || wants_cpu_time(monitor));
}

void hang_monitor_sample(struct hang_monitor *monitor, const pids *members)
{
    if (wants_cpu_time(monitor))
        progress_poll(&monitor->progress, members, monitor->options.stall);
    if (wants_waits(monitor))
        monitor->sampling = wait_sampler_start(monitor->sampler, members);
}

bool hang_monitor_has_stalled(const struct hang_monitor *monitor, int64_t time)
{
    const struct progress *progress = &monitor->progress;
    return monitor->options.stall &&
           MIN(time, progress->polled_at) - progress->last >= monitor->options.stall;
}

static void end_sampling(struct hang_monitor *monitor)
{
    if (monitor->sampling && !job_end(TAKE(monitor->sampling), monitor->options.sink, END_TIMEOUT))
        monitor->sampler = NULL;
}

/* Snapshots. */

enum snapshot_phase hang_monitor_phase(const struct hang_monitor *monitor)
{
    return monitor->phase;
}

/* Of a cancelled run's grace period, capturing may use the first quarter, and resolving two more. */
static int64_t phase_deadline(const struct hang_monitor *monitor)
{
    int64_t quarters = monitor->phase == SNAPSHOT_RESOLVING ? 3 : 1;

    if (!monitor->cancelled_at)
        return monitor->deadline;
    return MIN(monitor->deadline, monitor->cancelled_at + monitor->options.grace / 4 * quarters);
}

static void end_snapshot(struct hang_monitor *monitor, int64_t timeout)
{
    if (monitor->job && job_end(TAKE(monitor->job), monitor->options.sink, timeout))
        hang_capture_free(monitor->capture);
    monitor->capture = NULL;
    monitor->phase = SNAPSHOT_NONE;
}

void hang_monitor_capture(struct hang_monitor *monitor, const char *trigger, const pids *members,
                          bool ends_all)
{
    const struct hang_monitor_options *options = &monitor->options;
    struct hang_capture *capture = NEW(struct hang_capture);

    end_snapshot(monitor, END_TIMEOUT);
    monitor->phase = SNAPSHOT_CAPTURING;
    monitor->deadline = host_now() + (options->cores ? CAPTURE_TIMEOUT_WITH_CORES : CAPTURE_TIMEOUT);

    *capture = (struct hang_capture){
        .trigger = trigger,
        .stops_all = ends_all || options->cores,
        .idle = options->stall ? host_now() - monitor->progress.last : 0,
        .deadline = phase_deadline(monitor),
        .server = hold_server_share(options->server),
        .binaries.rights = options->rights,
    };
    vec_each(pid, members)
        vec_push(&capture->members, *pid);

    /* The members are listed from the top down, and the cause is seldom a shell or make at the top. */
    for (size_t i = members->count; options->cores && i--;)
        cores_reserve(options->cores, members->at[i], &capture->cores);

    monitor->capture = capture;
    monitor->job = hang_capture_start(capture);
}

void hang_monitor_release(struct hang_monitor *monitor)
{
    if (!job_end(TAKE(monitor->job), monitor->options.sink, END_TIMEOUT)) {
        end_snapshot(monitor, 0);
        return;
    }

    monitor->phase = SNAPSHOT_RESOLVING;
    monitor->deadline = host_now() + RESOLVE_TIMEOUT;
    monitor->job = thread_stacks_resolve(monitor->capture);
}

void hang_monitor_tick(struct hang_monitor *monitor, int64_t cancelled_at)
{
    int64_t now = host_now();

    if (now - monitor->ticked_at > SUSPENSION)
        monitor->progress.last = now;
    monitor->ticked_at = now;
    monitor->cancelled_at = cancelled_at;

    if (monitor->sampling && job_is_done(monitor->sampling))
        end_sampling(monitor);
    if (!monitor->job)
        return;

    job_forward(monitor->job, monitor->options.sink);
    if (!job_is_paused(monitor->job) && !job_is_done(monitor->job) && now < phase_deadline(monitor))
        return;
    if (monitor->phase == SNAPSHOT_RESOLVING)
        end_snapshot(monitor, 0);
    else
        monitor->phase = SNAPSHOT_CAPTURED;
}

void hang_monitor_finish(struct hang_monitor *monitor)
{
    end_snapshot(monitor, 0);
    end_sampling(monitor);
    if (monitor->sampler)
        wait_sampler_flush(monitor->sampler, monitor->options.sink);
}

void hang_monitor_free(struct hang_monitor *monitor)
{
    if (!monitor)
        return;

    wait_sampler_free(monitor->sampler);
    progress_cleanup(&monitor->progress);
    free(monitor);
}
