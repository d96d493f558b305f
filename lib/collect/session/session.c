#include "collect/session/session.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/rights.h"
#include "base/units.h"
#include "collect/session/spool.h"
#include "evidence/stream/reader.h"
#include "evidence/stream/writer.h"

#define TICK_MS 10
/* Events wait this long for earlier ones from other CPUs and collectors. With the interval between flushes
 * and a tick, that keeps the output within 100 ms of the present. */
#define REORDER_WINDOW (40 * MILLISECOND)
#define FLUSH_INTERVAL (40 * MILLISECOND)
/* Past this the window closes early: order between collectors is worth less than bounded memory. */
#define BACKLOG_LIMIT (8 * MIB)
#define COLLECTOR_LIMIT 8

struct session {
    struct sink sink; /* takes the events from the timeline */
    struct timeline *timeline;
    struct spool *spool;
    struct writer *writer;
    struct target *target;
    VEC(struct collector *) collectors;
    atomic_bool abandoned;
    struct ending ending;
    uint64_t lost;
};

static void session_cleanup(struct session *session)
{
    vec_each(collector, &session->collectors)
        (*collector)->release(*collector);
    free(session->collectors.at);
    target_free(session->target);
    writer_free(session->writer);
    spool_free(session->spool);
    timeline_free(session->timeline);
}

static int take(struct sink *sink, const struct event *event)
{
    struct session *session = CONTAINER_OF(sink, struct session, sink);
    session->lost += event->type == EVENT_LOST ? event->lost.count : 0;
    if (target_misses_output(session->target, event))
        sink_blind(writer_sink(session->writer),
                   (struct blind_spot){
                       .time = event->time,
                       .pid = event->pid,
                       .affects = ASPECT_OUTPUT,
                       .reason = "the command wrote to the recorder's own terminal by its name",
                       .remedy = "make it write to /dev/tty or to standard error",
                   });
    return writer_sink(session->writer)->take(writer_sink(session->writer), event);
}

static int start_collectors(struct session *session, const struct session_options *options)
{
    struct sink *sink = timeline_sink(session->timeline);
    for (const struct collector_plan *plan = options->plans; plan < options->plans + options->plan_count;
         plan++) {
        struct collector *collector =
            plan->start(target_scope(session->target), session->timeline, plan->options);
        if (collector) {
            vec_push(&session->collectors, collector);
            continue;
        }
        if (plan->required)
            return -1;
        AUTO_FREE char *reason = xprintf("ks-%s could not start: %s", plan->name, error_message());
        options->warn(reason);
        sink_blind(sink, (struct blind_spot){.time = host_now(), .affects = plan->covers, .reason = reason});
    }
    return 0;
}

static void wait_for_work(struct session *session, bool draining, int timeout)
{
    struct pollfd fds[COLLECTOR_LIMIT + 1] = {{.fd = target_fd(session->target), .events = POLLIN}};
    nfds_t count = 1;
    vec_each(collector, &session->collectors)
        if (draining && count < LENGTH(fds))
            fds[count++] = (struct pollfd){.fd = (*collector)->wake_fd, .events = POLLIN};
    poll(fds, count, timeout);
}

static void drain_collectors(struct session *session)
{
    int64_t complete = host_now();
    vec_each(collector, &session->collectors) {
        int64_t reached = (*collector)->drain(*collector);
        complete = MIN(complete, reached);
    }
    if (timeline_backlog(session->timeline) < BACKLOG_LIMIT)
        complete -= REORDER_WINDOW;
    timeline_release(session->timeline, complete, &session->sink);
}

static bool has_ended(struct session *session)
{
    AUTO(pids) pids followed = {0};
    if (session->abandoned)
        target_abandon(session->target);
    vec_each(collector, &session->collectors)
        if ((*collector)->members && target_scope(session->target)->kind != SCOPE_COMMAND)
            (*collector)->members(*collector, &followed);
    return target_has_ended(session->target, &followed);
}

static bool is_busy(struct session *session)
{
    bool busy = target_is_busy(session->target);
    vec_each(collector, &session->collectors)
        busy |= (*collector)->is_busy && (*collector)->is_busy(*collector);
    return busy;
}

static void *drain_until_end(void *context)
{
    struct session *session = context;
    /* At the command's own priority, a few busy processes starve this thread and the kernel's buffers
     * overflow. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    int64_t flushed = 0;
    for (bool ended = false;;) {
        /* With the spool full, the kernel's buffers are left to overflow, where the loss is counted exactly.
         */
        bool draining = !spool_is_full(session->spool);
        wait_for_work(session, draining, ended ? 1 : TICK_MS);
        if (draining)
            drain_collectors(session);
        if (host_now() - flushed >= FLUSH_INTERVAL) {
            writer_flush(session->writer);
            flushed = host_now();
        }
        ended = has_ended(session);
        if (ended && !is_busy(session))
            break;
    }
    vec_each(collector, &session->collectors)
        (*collector)->finish(*collector);
    session->ending = target_finish(session->target);
    timeline_release(session->timeline, INT64_MAX, &session->sink);
    writer_finish(session->writer);
    spool_close(session->spool);
    return NULL;
}

/* When the sink fails, the spool is still emptied, so that the command can run to its end. */
static int deliver(struct session *session, struct sink *sink)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(reader) struct reader *reader = reader_new(spool_source(session->spool), "the spool");
    int result = 0;
    for (const struct event *event; reader_next(reader, &event) > 0;) {
        if (result == 0 && sink->take(sink, event) < 0) {
            result = -1;
            session->abandoned = true;
        }
    }
    return result;
}

static int deliver_encoded(struct session *session, const struct session_options *options)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct source *spooled = spool_source(session->spool);
    int result = 0;
    for (struct bytes some; (some = source_peek(spooled, 1)).size; source_skip(spooled, some.size)) {
        if (result == 0 && options->copy(options->copy_context, some) < 0) {
            result = -1;
            session->abandoned = true;
        }
    }
    return result == 0 && spooled->problem ? fail("%s", spooled->problem) : result;
}

int session_run(const struct session_options *options, struct sink *sink, struct ending *ending)
{
    /* The collectors and the draining thread keep these rights. The sink is called with the invoker's. */
    WITH_RIGHTS(RIGHTS_ROOT);
    AUTO(session) struct session session = {.sink = {take},
                                            .timeline = timeline_new(),
                                            .spool = spool_new((size_t)options->spool_limit, &options->idle)};
    AUTO_CLOSE int ready = (int)MIN(options->ready_fd, INT32_MAX);
    if (ready >= 0 && (ready <= STDERR_FILENO || fcntl(ready, F_SETFD, FD_CLOEXEC) < 0))
        return fail("--ready-fd %d is not an open descriptor above 2", fd_take(&ready));
    session.writer = writer_new(spool_push, session.spool);
    session.target = target_open(&options->target, session.timeline);
    if (!session.target || start_collectors(&session, options) < 0)
        return -1;
    if (ready >= 0)
        fd_write(ready, "\n", 1);
    fd_cleanup(&ready);
    if (target_begin(session.target) < 0)
        return -1;
    pthread_t drainer;
    if ((errno = pthread_create(&drainer, NULL, drain_until_end, &session)))
        return fail_errno("cannot start a thread");
    int result = options->copy ? deliver_encoded(&session, options) : deliver(&session, sink);
    pthread_join(drainer, NULL);
    *ending = session.ending;
    ending->lost = session.lost;
    return result;
}
