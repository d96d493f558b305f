/*
 * The main loop of ks-watch. Each tick emits the events of one interval: those about processes, cgroups,
 * disks and file systems, and last a pulse event with the host's own figures, which tells a reader that the
 * interval is complete.
 */
#include "collect/watch/watch.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/watch/history.h"
#include "collect/watch/host_stats.h"
#include "collect/watch/tracers.h"
#include "sys/proc_stats.h"

/* The default interval with eBPF. Three of these confirm a fault within a second. */
#define EBPF_INTERVAL (250 * MILLISECOND)
/* The default without it, which is longer because reading /proc for every process is costly. */
#define PROC_INTERVAL SECOND
/* How often levels are sampled: memory, descriptors and free space. Latencies are reported with them. */
#define LEVELS_INTERVAL SECOND
/* The watcher is needed most when the host is overloaded. */
#define WATCHER_NICE (-10)

/* What cannot be seen without eBPF, as a list of strings that each end in a NUL. */
static const char limits_without_tracers[] =
    "latencies and blocked calls\0the names of short-lived processes, and crashes\0"
    "whose connections suffer\0the disk traffic and descriptors of other users";

struct watch {
    struct sink sink;        /* copies each event to `output` and to `history` */
    struct output *output;   /* may be NULL */
    struct history *history; /* may be NULL */
    struct tracers *tracers; /* NULL without eBPF */
    struct map proc_totals;  /* without eBPF, the state of proc_scan_threads() */
    struct process_table table;
    struct host_stats stats;
    int64_t levels_due;

    /*
     * The process with the longest accept queue when connections were last dropped, and that queue's length.
     */
    uint32_t slowest_listener;
    uint64_t unaccepted;
};

static void watch_cleanup(struct watch *watch)
{
    history_free(watch->history);
    tracers_free(watch->tracers);
    process_table_cleanup(&watch->table);
    host_stats_cleanup(&watch->stats);
    map_cleanup(&watch->proc_totals);
}

/* `output` may be NULL. */
static int write_to(struct output *output, const struct event *event)
{
    if (!output)
        return 0;

    struct sink *sink = output_sink(output);
    return sink->take(sink, event);
}

static int take(struct sink *sink, const struct event *event)
{
    struct watch *watch = CONTAINER_OF(sink, struct watch, sink);

    if (write_to(watch->output, event) < 0)
        return -1;
    return watch->history ? write_to(history_output(watch->history), event) : 0;
}

static int flush(struct watch *watch)
{
    if (watch->output && output_flush(watch->output) < 0)
        return -1;
    return watch->history ? output_flush(history_output(watch->history)) : 0;
}

static void add_report(void *table, const struct thread_report *report)
{
    process_table_add(table, report);
}

static void scan_proc(struct watch *watch)
{
    proc_scan_threads(&watch->proc_totals, add_report, &watch->table);
}

/* Called at the start and for each file of the history, which must be readable without those before it. */
static int begin_stream(struct watch *watch)
{
    process_table_reset(&watch->table);
    host_stats_reset_levels(&watch->stats);
    if (watch->history && history_rotate(watch->history, host_now()) < 0)
        return -1;

    struct bytes limits = {limits_without_tracers, watch->tracers ? 0 : sizeof(limits_without_tracers)};
    return sink_backend(&watch->sink, host_now(), "watch", 0, watch->tracers ? "" : "proc", limits);
}

/* Fills the process table, and improves pulse->waited from it. */
static int collect_processes(struct watch *watch, struct pulse_fields *pulse, bool sample_levels)
{
    struct process_table *table = &watch->table;

    table->waited = 0;
    if (!watch->tracers) {
        scan_proc(watch);
        pulse->waited = MAX(table->waited, pulse->waited);
        return 0;
    }

    if (tracers_collect(watch->tracers, table) < 0)
        return -1;
    pulse->waited = table->waited;
    return sample_levels ? tracers_report_latencies(watch->tracers, table) : 0;
}

/* The kernel counts listen overflows only for the whole host, so they are put down to the longest accept
 * queue. */
static void attribute_overflows(struct watch *watch, bool sample_levels)
{
    if (sample_levels || !watch->slowest_listener)
        watch->slowest_listener = proc_slowest_listener(&watch->unaccepted);

    struct watched_process *process = process_table_get(&watch->table, watch->slowest_listener);
    if (process)
        process->unaccepted = watch->unaccepted;
}

static int tick(struct watch *watch, int64_t now, int64_t interval)
{
    struct process_table *table = &watch->table;
    struct event event = {
        .type = EVENT_PULSE,
        .time = now,
        .pulse = {.host = table->host, .interval = interval, .boot_id = host_boot_id()},
    };

    bool sample_levels = now + interval / 2 >= watch->levels_due;
    if (sample_levels)
        watch->levels_due = now + LEVELS_INTERVAL;
    table->time = now;

    host_stats_read(&watch->stats, interval, &event.pulse);
    if (collect_processes(watch, &event.pulse, sample_levels) < 0)
        return -1;
    if (event.pulse.overflows)
        attribute_overflows(watch, sample_levels);

    if (process_table_report(table, interval, sample_levels) < 0 ||
        host_stats_report_cgroups(&watch->stats, table) < 0 ||
        host_stats_report_disks(&watch->stats, table) < 0)
        return -1;
    if (sample_levels && host_stats_report_filesystems(&watch->stats, table) < 0)
        return -1;
    if (sink_emit(&watch->sink, &event) < 0)
        return -1;
    return flush(watch);
}

static int notify_ready(int fd)
{
    if (fd <= STDERR_FILENO || fd_write(fd, "\n", 1) < 0)
        return fail("--ready-fd %d is not an open descriptor above 2", fd);
    return 0;
}

static int start(struct watch *watch, const struct watch_options *options)
{
    if (options->directory) {
        watch->history = history_open(options->directory, options->keep);
        if (!watch->history)
            return -1;
    }

    watch->tracers = tracers_start();
    if (!watch->tracers) {
        AUTO_FREE char *message =
            xprintf("watching through /proc alone, which sees less: %s", error_message());
        options->warn(message);
        scan_proc(watch);
    }
    setpriority(PRIO_PROCESS, 0, WATCHER_NICE);

    /* The first reading is the baseline of the counters. */
    host_stats_read(&watch->stats, 0, &(struct pulse_fields){});

    int ready_fd = (int)MIN(options->ready_fd, INT32_MAX);
    if (ready_fd >= 0 && notify_ready(ready_fd) < 0)
        return -1;

    /* A caller that waits for the end of the pipe goes on only when the stream has begun. */
    int result = begin_stream(watch);
    fd_cleanup(&ready_fd);
    return result;
}

/* Returns false if one of the signals came first. */
static bool sleep_until(int64_t deadline, const sigset_t *stop_signals)
{
    int64_t left = MAX(deadline - host_now(), 0);
    struct timespec timeout = timespec_of(left);

    return sigtimedwait(stop_signals, NULL, &timeout) <= 0;
}

static int run_ticks(struct watch *watch, const struct watch_options *options, const sigset_t *stop_signals)
{
    int64_t default_interval = watch->tracers ? EBPF_INTERVAL : PROC_INTERVAL;
    int64_t interval = options->interval ?: default_interval;
    int64_t last = host_now();
    int64_t end = options->duration ? last + options->duration : INT64_MAX;

    /* A remainder of under a tenth of an interval is too short to measure. */
    while (last + interval / 10 < end && sleep_until(MIN(last + interval, end), stop_signals)) {
        if (watch->history && history_needs_rotation(watch->history, host_now()) && begin_stream(watch) < 0)
            return -1;

        int64_t now = host_now();
        if (tick(watch, now, now - last) < 0)
            return -1;
        last = now;
    }
    return 0;
}

int watch_run(const struct watch_options *options, struct output *output)
{
    struct utsname host;
    uname(&host);

    AUTO(watch) struct watch watch = {
        .sink = {take},
        .output = output,
        .table = {.host = options->host ?: host.nodename, .sink = &watch.sink},
    };

    sigset_t stop_signals = {0};
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);

    if (start(&watch, options) < 0 || run_ticks(&watch, options, &stop_signals) < 0)
        return -1;
    return watch.history ? history_finish(watch.history) : 0;
}
