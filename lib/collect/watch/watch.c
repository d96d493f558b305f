#include "collect/watch/watch.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/watch/gauges.h"
#include "collect/watch/history.h"
#include "collect/watch/tracers.h"
#include "sys/proc_stats.h"

/* Three of these confirm a fault within a second. Reading /proc for every process costs too much for that. */
#define TRACED_INTERVAL (250 * MILLISECOND)
#define LEVELS_INTERVAL SECOND

static const char limits_without_tracers[] =
    "latencies and blocked calls\0the names of short-lived processes, and crashes\0"
    "whose connections suffer\0the disk traffic and descriptors of other users";

struct watch {
    struct sink sink;
    struct output *output;
    struct history *history;
    struct tracers *tracers;
    struct census census;
    struct gauges gauges;
    struct map swept;
    int64_t levels_due;
    uint32_t listener; /* the one with the longest queue, when connections were last dropped */
    uint64_t unaccepted;
};

static void watch_cleanup(struct watch *watch)
{
    history_free(watch->history);
    tracers_free(watch->tracers);
    census_cleanup(&watch->census);
    gauges_cleanup(&watch->gauges);
    map_cleanup(&watch->swept);
}

static int each_output(struct watch *watch, const struct event *event)
{
    struct output *outputs[] = {watch->output, watch->history ? history_output(watch->history) : NULL};
    for (size_t i = 0; i < LENGTH(outputs); i++)
        if (outputs[i] && (event ? output_sink(outputs[i])->take(output_sink(outputs[i]), event)
                                 : output_flush(outputs[i])) < 0)
            return -1;
    return 0;
}

static int take(struct sink *sink, const struct event *event)
{
    return each_output(CONTAINER_OF(sink, struct watch, sink), event);
}

static void add_swept(void *census, const struct thread_report *report)
{
    census_add(census, report);
}

static int begin_stream(struct watch *watch)
{
    census_repeat_identities(&watch->census);
    gauges_repeat_levels(&watch->gauges);
    return watch->history && history_turn(watch->history, host_now()) < 0
               ? -1
               : sink_backend(&watch->sink, host_now(), "watch", 0, watch->tracers ? "" : "proc",
                              (struct bytes){limits_without_tracers,
                                             watch->tracers ? 0 : sizeof(limits_without_tracers)});
}

static void note_listener(struct watch *watch, bool dropping, bool levels)
{
    if (!dropping)
        return;
    if (levels || !watch->listener)
        watch->listener = proc_slowest_listener(&watch->unaccepted);
    struct subject *subject = census_subject(&watch->census, watch->listener);
    if (subject)
        subject->unaccepted = watch->unaccepted;
}

static int tick(struct watch *watch, int64_t now, int64_t interval)
{
    struct census *census = &watch->census;
    struct event pulse = {.type = EVENT_PULSE,
                          .time = now,
                          .pulse = {.host = census->host, .interval = interval, .boot_id = host_boot_id()}};
    bool levels = now + interval / 2 >= watch->levels_due;
    census->time = now;
    census->waited = 0;
    watch->levels_due = levels ? now + LEVELS_INTERVAL : watch->levels_due;
    gauges_read_host(&watch->gauges, interval, &pulse.pulse);
    if (!watch->tracers)
        proc_sweep(&watch->swept, add_swept, census);
    else if (tracers_collect(watch->tracers, census) < 0 ||
             (levels && tracers_report_latencies(watch->tracers, census) < 0))
        return -1;
    pulse.pulse.waited = watch->tracers ? census->waited : MAX(census->waited, pulse.pulse.waited);
    note_listener(watch, pulse.pulse.overflows, levels);
    if (census_report(census, interval, levels) < 0 || gauges_report_cgroups(&watch->gauges, census) < 0 ||
        gauges_report_disks(&watch->gauges, census) < 0 ||
        (levels && gauges_report_filesystems(&watch->gauges, census) < 0) ||
        sink_emit(&watch->sink, &pulse) < 0)
        return -1;
    return each_output(watch, NULL);
}

static int start(struct watch *watch, const struct watch_options *options)
{
    if (options->directory && !(watch->history = history_open(options->directory, options->keep)))
        return -1;
    if (!(watch->tracers = tracers_start())) {
        AUTO_FREE char *message =
            xprintf("watching through /proc alone, which sees less: %s", error_message());
        options->warn(message);
        proc_sweep(&watch->swept, add_swept, &watch->census);
    }
    /* It is needed most when the host has no time for anything. */
    setpriority(PRIO_PROCESS, 0, -10);
    gauges_read_host(&watch->gauges, 0, &(struct pulse_fields){});
    AUTO_CLOSE int ready = (int)MIN(options->ready_fd, INT32_MAX);
    if (ready >= 0 && (ready <= STDERR_FILENO || fd_write(ready, "\n", 1) < 0))
        return fail("--ready-fd %d is not an open descriptor above 2", fd_take(&ready));
    return begin_stream(watch);
}

int watch_run(const struct watch_options *options, struct output *output)
{
    struct utsname host;
    sigset_t stopping = {0};
    uname(&host);
    AUTO(watch) struct watch watch = {
        .sink = {take},
        .output = output,
        .census = {.host = options->host ?: host.nodename, .sink = &watch.sink}};
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigprocmask(SIG_BLOCK, &stopping, NULL);
    if (start(&watch, options) < 0)
        return -1;
    int64_t interval = options->interval
                           ?: watch.tracers ? TRACED_INTERVAL
                                            : LEVELS_INTERVAL,
            last = host_now();
    for (int64_t end = options->duration ? last + options->duration : INT64_MAX;
         last + interval / 10 < end;) {
        int64_t left = MAX(MIN(last + interval, end) - host_now(), 0);
        if (sigtimedwait(&stopping, NULL, &(struct timespec){left / SECOND, left % SECOND}) > 0)
            break;
        if (watch.history && history_is_due(watch.history, host_now()) && begin_stream(&watch) < 0)
            return -1;
        int64_t now = host_now();
        if (tick(&watch, now, now - last) < 0)
            return -1;
        last = now;
    }
    return watch.history ? history_finish(watch.history) : 0;
}
