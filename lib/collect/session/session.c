/*
 * Runs a recording session, and merges the events of its collectors into one stream in the order of time.
 *
 *     kernel buffers -> collectors -> timeline -> writer -> spool -> reader -> the caller's sink
 *                       `----------- drain thread ----------'  `----- caller's thread -----'
 *
 * One clock. Live events are stamped with CLOCK_MONOTONIC, the clock of BPF programs and perf samples, plus
 * host_clock_offset(). The offset is fixed once, so a step of the wall clock reorders nothing. The exceptions
 * are strace and libpcap, which bring wall-clock stamps of their own.
 *
 * Watermarks. Each collector has its own kernel buffer and lags behind the present by its own amount, so
 * events reach the timeline out of order. The timeline sorts them, and keeps those with equal times in their
 * order of arrival. On each tick, drain_collectors() calls every collector's drain(), which returns a
 * watermark: the time up to which that collector has added all its events. A collector that has emptied its
 * buffer returns the time at which it began to read. One that stopped after a batch returns the time of the
 * last record that it read, and so holds back the others until it has caught up.
 *
 * The reorder window. A watermark is not exact, because the kernel stamps a record before it commits it, and
 * the output tee adds events from its own thread without any watermark. So the timeline releases events only
 * up to REORDER_WINDOW before the lowest watermark. When the target has ended, each collector's finish() adds
 * its last events, target_finish() adds the `end` event, and everything is released.
 *
 * Order is not guaranteed. An event that arrives after its time has been released is passed on late, and
 * never dropped. That can happen when it is delayed by more than the window, when the timeline holds more
 * than BACKLOG_LIMIT and the window is skipped, or when the profiler is so far behind that it stops holding
 * back the others.
 *
 * Back pressure. The drain thread never waits for the sink: released events are encoded into the spool, which
 * overflows to disk. Only when the spool is full does the thread stop draining. The kernel's buffers then
 * overflow, where the loss is counted exactly and reported in `lost` events.
 */
#include "collect/session/session.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/rights.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/hang/monitor.h"
#include "collect/session/spool.h"
#include "collect/session/starter.h"
#include "evidence/stream/reader.h"
#include "evidence/stream/writer.h"

#define TICK_MS 10
/* The tick while the session waits for its collectors after the target has ended. */
#define FINAL_TICK_MS 1
/* With a tick, these two keep the output within 100 ms of the present. */
#define REORDER_WINDOW (40 * MILLISECOND)
#define FLUSH_INTERVAL (40 * MILLISECOND)
/* Order between collectors is worth less than bounded memory. */
#define BACKLOG_LIMIT (8 * MIB)
#define COLLECTOR_LIMIT 8
/* At the command's own priority, a few busy processes starve the drain thread and the kernel's buffers
 * overflow. */
#define DRAIN_THREAD_NICE (-20)

struct session {
    struct sink sink; /* takes the events that the timeline releases */
    struct timeline *timeline;
    struct spool *spool;
    struct writer *writer;
    struct target *target;
    collectors collectors;
    struct hang_monitor *monitor; /* NULL in a session that does not record commands */
    int64_t released_until;
    atomic_bool sink_failed; /* set by the caller's thread, and read by the drain thread */
    struct ending ending;
    uint64_t lost_events;
    char hindrance[sizeof((struct ending){0}.hindrance)];
};

static void session_cleanup(struct session *session)
{
    hang_monitor_free(session->monitor);
    vec_each(collector, &session->collectors)
        (*collector)->release(*collector);
    free(session->collectors.at);
    target_free(session->target);
    writer_free(session->writer);
    spool_free(session->spool);
    timeline_free(session->timeline);
}

static int encode_event(struct sink *sink, const struct event *event)
{
    struct session *session = CONTAINER_OF(sink, struct session, sink);
    struct sink *encoder = writer_sink(session->writer);

    if (session->monitor)
        hang_monitor_observe(session->monitor, event);
    if (event->type == EVENT_LOST)
        session->lost_events += event->lost.count;
    if (event->type == EVENT_HINDERED)
        snprintf(session->hindrance, sizeof(session->hindrance), "%s", event->hindered.reason);
    if (target_misses_output(session->target, event))
        sink_blind(encoder, (struct blind_spot){
                                .time = event->time,
                                .pid = event->pid,
                                .affects = ASPECT_OUTPUT,
                                .reason = "the command wrote to the recorder's own terminal by its name",
                                .remedy = "make it write to /dev/tty or to standard error",
                            });
    return encoder->take(encoder, event);
}

static void wait_for_work(struct session *session, bool draining, int timeout_ms)
{
    struct pollfd fds[COLLECTOR_LIMIT + 1] = {{.fd = target_fd(session->target), .events = POLLIN}};
    nfds_t count = 1;
    vec_each(collector, &session->collectors)
        if (draining && count < LENGTH(fds))
            fds[count++] = (struct pollfd){.fd = (*collector)->wake_fd, .events = POLLIN};
    poll(fds, count, timeout_ms);
}

static void drain_collectors(struct session *session)
{
    int64_t release_until = host_now();
    vec_each(collector, &session->collectors) {
        int64_t watermark = (*collector)->drain(*collector);
        release_until = MIN(release_until, watermark);
    }

    if (timeline_backlog(session->timeline) < BACKLOG_LIMIT)
        release_until -= REORDER_WINDOW;
    timeline_release(session->timeline, release_until, &session->sink);
    session->released_until = release_until;
}

static void list_followed(struct session *session, pids *followed)
{
    vec_each(collector, &session->collectors)
        if ((*collector)->members)
            (*collector)->members(*collector, followed);
}

static void begin_snapshot(struct session *session, const char *trigger)
{
    AUTO(pids) pids members = {0};

    if (target_scope(session->target)->kind == SCOPE_COMMAND)
        target_list_tree(session->target, &members);
    else
        list_followed(session, &members);
    hang_monitor_capture(session->monitor, trigger, &members, target_will_end_all(session->target));
}

static void watch_for_hangs(struct session *session)
{
    struct hang_monitor *monitor = session->monitor;

    hang_monitor_tick(monitor, target_cancelled_at(session->target));
    if (hang_monitor_wants_sample(monitor)) {
        AUTO(pids) pids followed = {0};

        list_followed(session, &followed);
        hang_monitor_sample(monitor, &followed);
    }
    if (target_output_is_held_up(session->target))
        hang_monitor_note_progress(monitor);
    if (hang_monitor_has_stalled(monitor, session->released_until))
        target_stall(session->target);

    /* The signals are sent while the threads are still stopped. Otherwise a program could act on a call that
     * the stop has cut short, and print an error that is none of its own making. */
    const char *trigger = target_snapshot_trigger(session->target);
    if (hang_monitor_phase(monitor) == SNAPSHOT_CAPTURED) {
        target_resume(session->target);
        hang_monitor_release(monitor);
    } else if (trigger && hang_monitor_phase(monitor) != SNAPSHOT_CAPTURING) {
        begin_snapshot(session, trigger);
    }
}

static bool has_ended(struct session *session)
{
    if (session->sink_failed)
        target_abandon(session->target);

    /* A command's processes are our own descendants, so the target needs no help to find them. */
    AUTO(pids) pids followed = {0};
    if (target_scope(session->target)->kind != SCOPE_COMMAND)
        list_followed(session, &followed);
    return target_has_ended(session->target, &followed);
}

static bool is_busy(struct session *session)
{
    bool busy = target_is_busy(session->target);
    busy |= session->monitor && hang_monitor_phase(session->monitor) != SNAPSHOT_NONE;
    vec_each(collector, &session->collectors)
        busy |= (*collector)->is_busy && (*collector)->is_busy(*collector);
    return busy;
}

static void drain_until_end(struct session *session)
{
    int64_t flushed_at = 0;
    bool ended = false;
    do {
        bool draining = !spool_is_full(session->spool);
        wait_for_work(session, draining, ended ? FINAL_TICK_MS : TICK_MS);
        if (draining)
            drain_collectors(session);

        if (host_now() - flushed_at >= FLUSH_INTERVAL) {
            writer_flush(session->writer);
            flushed_at = host_now();
        }
        ended = has_ended(session);
        if (session->monitor)
            watch_for_hangs(session);
    } while (!ended || is_busy(session));
}

static void *drain_thread(void *context)
{
    struct session *session = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), DRAIN_THREAD_NICE);
    drain_until_end(session);

    if (session->monitor)
        hang_monitor_finish(session->monitor);
    vec_each(collector, &session->collectors)
        (*collector)->finish(*collector);
    session->ending = target_finish(session->target);

    timeline_release(session->timeline, INT64_MAX, &session->sink);
    writer_finish(session->writer);
    spool_close(session->spool);
    return NULL;
}

/* When the sink fails, the spool is still emptied, so that the command can run to its end. */
static int deliver_events(struct session *session, struct sink *sink)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(reader) struct reader *reader = reader_new(spool_source(session->spool), "the spool");

    for (const struct event *event; reader_next(reader, &event) > 0;)
        if (!session->sink_failed && sink->take(sink, event) < 0)
            session->sink_failed = true;
    return session->sink_failed ? -1 : 0;
}

/* Like deliver_events(), for a caller that takes the stream without decoding it. */
static int deliver_encoded(struct session *session, const struct session_options *options)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct source *spooled = spool_source(session->spool);

    for (struct bytes data; (data = source_peek(spooled, 1)).size; source_skip(spooled, data.size))
        if (!session->sink_failed && options->copy(options->copy_context, data) < 0)
            session->sink_failed = true;

    if (session->sink_failed)
        return -1;
    return spooled->problem ? fail("%s", spooled->problem) : 0;
}

/* Waits and snapshots are a part of what the recorder sees, and the other collectors go without them. */
static void start_monitor(struct session *session, const struct session_options *options)
{
    struct hang_monitor_options wanted = {
        .sink = timeline_sink(session->timeline),
        .rights = target_scope(session->target)->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER,
        .stall = options->target.stall,
        .grace = options->target.grace,
        .cores = options->cores,
    };
    unsigned covered = 0;

    for (size_t i = 0; i < options->plan_count; i++)
        covered |= options->plans[i].covers;
    if (!(covered & ASPECT_COMMANDS))
        return;

    vec_each(collector, &session->collectors)
        wanted.server = wanted.server ?: (*collector)->hold_server;
    session->monitor = hang_monitor_new(&wanted);
    target_enable_snapshots(session->target);
}

int session_run(const struct session_options *options, struct sink *sink, struct ending *ending)
{
    /* The collectors and the drain thread keep these rights. The sink is called with the invoker's. */
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO(session) struct session session = {
        .sink.take = encode_event,
        .timeline = timeline_new(),
        .spool = spool_new((size_t)options->spool_limit, &options->idle),
    };

    AUTO_CLOSE int ready = (int)MIN(options->ready_fd, INT32_MAX);
    if (ready >= 0 && (ready <= STDERR_FILENO || fcntl(ready, F_SETFD, FD_CLOEXEC) < 0))
        return fail("--ready-fd %d is not an open descriptor above 2", fd_take(&ready));

    session.writer = writer_new(spool_push, session.spool);
    session.target = target_open(&options->target, session.timeline);
    if (!session.target ||
        start_collectors(options, target_scope(session.target), session.timeline, &session.collectors) < 0)
        return -1;

    if (ready >= 0)
        fd_write(ready, "\n", 1);
    fd_cleanup(&ready);
    if (target_begin(session.target) < 0)
        return -1;
    start_monitor(&session, options);

    pthread_t thread;
    errno = thread_start(&thread, drain_thread, &session);
    if (errno)
        return fail_errno("cannot start a thread");
    int result = options->copy ? deliver_encoded(&session, options) : deliver_events(&session, sink);
    pthread_join(thread, NULL);

    *ending = session.ending;
    ending->lost = session.lost_events;
    memcpy(ending->hindrance, session.hindrance, sizeof(ending->hindrance));
    return result;
}
