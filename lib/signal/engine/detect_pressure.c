/* Detectors for resources that tasks are waiting for now: CPUs, memory, disks, locks and the network. */
#include "signal/engine/monitor.h"

#include <inttypes.h>

#include "base/units.h"

/* The conditions for harm, which a thresholds file cannot change. ks-signal(1) gives the reasons. */
#define HARMFUL_BUSY_PERCENT 75
#define HARMFUL_THROTTLED_PERCENT 20
#define HARMFUL_WAITING_PER_100_CPUS 100
#define HARMFUL_IO_STALL_PERCENT 30
#define HARMFUL_RETRANSMITS_PER_SECOND 10

/* A thread that has been blocked for less than this gives no reading. */
#define SHORTEST_BLOCK (100 * MILLISECOND)

static double percent_of_interval(const struct host *host, int64_t duration)
{
    return 100 * (double)duration / (double)host->pulse.interval;
}

static double per_second(const struct host *host, uint64_t count)
{
    return (double)count * SECOND / (double)host->pulse.interval;
}

static double per_cpu(const struct host *host, double value)
{
    return value / (double)host->pulse.cpus;
}

/* The average number of runnable tasks that were waiting. */
static double waiting_per_100_cpus(const struct host *host)
{
    return per_cpu(host, percent_of_interval(host, host->pulse.waited));
}

/* A throttled or pinned task waits even while CPUs are idle, so the CPUs must also be busy. */
void detect_cpu_saturation(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    double waiting = waiting_per_100_cpus(host);
    double busy_percent = per_cpu(host, percent_of_interval(host, host->pulse.cpu));
    struct reading reading = {.value = waiting, .harmful = busy_percent >= HARMFUL_BUSY_PERCENT};

    report_reading(evaluation, &reading, "%.1f tasks are waiting for each of %" PRIu64 " CPUs", waiting / 100,
                   host->pulse.cpus);
}

void detect_cpu_throttling(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;

    vec_each(event, &host->current) {
        const struct cgroup_fields *cgroup = &(*event)->cgroup;
        if ((*event)->type != EVENT_CGROUP || !cgroup->periods)
            continue;

        double percent_of_periods = 100 * (double)cgroup->throttled_periods / (double)cgroup->periods;
        double percent_of_time = percent_of_interval(host, cgroup->throttled);
        struct reading reading = {.value = percent_of_periods,
                                  .harmful = percent_of_time >= HARMFUL_THROTTLED_PERCENT,
                                  .subject = cgroup->path,
                                  .cgroup = cgroup->path};

        report_reading(evaluation, &reading, "%s reaches its CPU limit in %.0f%% of periods", cgroup->path,
                       percent_of_periods);
    }
}

void detect_process_thrashing(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    double switches = per_cpu(host, per_second(host, host->pulse.switches));
    double waiting = waiting_per_100_cpus(host);
    struct reading reading = {.value = switches, .harmful = waiting >= HARMFUL_WAITING_PER_100_CPUS};

    report_reading(evaluation, &reading, "each CPU switches tasks %s times a second, with %.1f waiting",
                   show_count((uint64_t)switches).text, waiting / 100);
}

/* An ordinary shell script forks as fast as one CPU allows, so tasks must also be waiting. */
void detect_fork_storm(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    double forks = per_second(host, host->pulse.forks);
    double waiting = waiting_per_100_cpus(host);
    struct reading reading = {.value = per_cpu(host, forks),
                              .harmful = waiting >= HARMFUL_WAITING_PER_100_CPUS};

    report_reading(evaluation, &reading, "%s processes start a second, with %.1f tasks waiting for each CPU",
                   show_count((uint64_t)forks).text, waiting / 100);
}

/* Whether the cgroup uses nine tenths of its limit, and stalls for at least half as long as the host does. */
static bool stalls_at_memory_limit(const struct host *host, const struct cgroup_fields *cgroup)
{
    return cgroup->memory_limit && cgroup->memory >= cgroup->memory_limit / 10 * 9 &&
           cgroup->memory_stall >= host->pulse.memory_stall / 2;
}

/* The innermost cgroup that stalls at its own limit, or NULL if it is the host that is short of memory. */
static const char *find_starved_cgroup(const struct host *host)
{
    const char *innermost = NULL;

    vec_each(event, &host->current) {
        const struct cgroup_fields *cgroup = &(*event)->cgroup;

        if ((*event)->type != EVENT_CGROUP || !stalls_at_memory_limit(host, cgroup))
            continue;
        if (!innermost || strlen(cgroup->path) > strlen(innermost))
            innermost = cgroup->path;
    }
    return innermost;
}

void detect_memory_pressure(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    const char *cgroup = find_starved_cgroup(host);
    double stalled = percent_of_interval(host, host->pulse.memory_stall);
    struct reading reading = {.value = stalled, .harmful = true, .cgroup = cgroup};

    report_reading(evaluation, &reading,
                   "tasks stall on memory %.0f%% of the time%s%s; the host has %s of %s available", stalled,
                   cgroup ? " at the limit of " : "", cgroup ?: "", show_size(host->pulse.available).text,
                   show_size(host->pulse.memory).text);
}

/*
 * Thrashing needs both directions. Swapping out alone is the eviction of idle pages, and swapping in alone is
 * a program that has woken up.
 */
void detect_swap_thrashing(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    double in = per_second(host, host->pulse.swapped_in);
    double out = per_second(host, host->pulse.swapped_out);
    struct reading reading = {
        .value = MIN(in, out) / KIB, .harmful = true, .cgroup = find_starved_cgroup(host)};

    report_reading(evaluation, &reading, "%s a second are swapped in and %s out",
                   show_size((uint64_t)in).text, show_size((uint64_t)out).text);
}

/* A kernel may lack PSI, so the time that a process was blocked counts too, unless it waited for a lock. */
static double io_stall_percent(const struct host *host)
{
    double stalled = percent_of_interval(host, host->pulse.io_stall);

    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (!process->load || process->load->load.blocker)
            continue;

        double blocked = percent_of_interval(host, process->load->load.blocked);
        stalled = MAX(stalled, MIN(blocked, 100));
    }
    return stalled;
}

/* Writeback fills a disk's queue without making anyone wait, so tasks must also be stalled. */
void detect_io_bottleneck(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    double stalled = io_stall_percent(host);

    vec_each(event, &host->current) {
        if ((*event)->type != EVENT_DISK)
            continue;

        const struct disk_fields *disk = &(*event)->disk;
        double queue_depth = percent_of_interval(host, disk->queued) / 100;
        int64_t latency = disk->queued / (int64_t)MAX(1, MIN(disk->requests, INT32_MAX));
        struct reading reading = {
            .value = queue_depth, .harmful = stalled >= HARMFUL_IO_STALL_PERCENT, .subject = disk->name};

        report_reading(evaluation, &reading,
                       "%s has %.0f requests queued, each taking %s, and tasks stall %.0f%% of the time",
                       disk->name, queue_depth, show_duration(latency).text, stalled);
    }
}

/* Maps each subject to the `load` event of the process that has been blocked longest on it. */
static void find_longest_waiters(const struct host *host, struct map *waiters)
{
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (!process->load || process->load->load.stuck < SHORTEST_BLOCK)
            continue;

        const struct load_fields *load = &process->load->load;
        AUTO_FREE char *subject = load->blocker ? xprintf("%" PRIu64, load->blocker) : xstrdup(load->call);
        struct map_entry *slot = map_put(waiters, bytes_of(subject));
        const struct event *longest = slot->value;

        if (!longest || longest->load.stuck < load->stuck)
            slot->value = process->load;
    }
}

/* The subject is the lock's holder, or else the system call, so that a hundred waiters make one signal. */
void detect_blocking_syscall(struct evaluation *evaluation)
{
    struct map waiters = {0};

    find_longest_waiters(evaluation->host, &waiters);
    map_each(entry, &waiters) {
        const struct event *event = entry->value;
        const struct load_fields *load = &event->load;
        struct reading reading = {.value = (double)load->stuck / MILLISECOND,
                                  .harmful = true,
                                  .subject = entry->key,
                                  .culprit_pid = load->blocker ?: event->pid,
                                  .victim_pid = event->pid};

        report_reading(evaluation, &reading, "%s has been blocked in %s for %s%s", load->name, load->call,
                       show_duration(load->stuck).text, load->blocker ? ", on another's lock" : "");
    }
    map_clear(&waiters, NULL);
}

/*
 * Neither source of counts is complete. The host-wide counters miss other network namespaces, and those of
 * the processes miss connections that were made before ks-watch started. The processes' are used unless they
 * account for less than half of the host's retransmissions.
 */
void detect_network_degradation(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    const struct host_process *worst = NULL;
    double worst_rate = 1; /* a peer is named only for more than one retransmission a second */
    double resent = 0, sent = 0;

    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        double rate = process->recent[METRIC_RETRANSMITS];

        resent += rate;
        sent += process->recent[METRIC_SEGMENTS];
        if (rate > worst_rate) {
            worst = process;
            worst_rate = rate;
        }
    }

    if (per_second(host, host->pulse.retransmits) > 2 * resent) {
        resent = per_second(host, host->pulse.retransmits);
        sent = per_second(host, host->pulse.segments);
    }

    double loss_percent = 100 * resent / MAX(MAX(sent, resent), 1);
    struct reading reading = {.value = loss_percent, .harmful = resent >= HARMFUL_RETRANSMITS_PER_SECOND};

    report_reading(evaluation, &reading, "%.0f%% of TCP segments are sent again, %.0f a second%s%s",
                   loss_percent, resent, worst ? ", lately to " : "", worst ? worst->peer : "");
}

/* It has two subjects: the range of local ports, and the accept queues of listening sockets. */
void detect_tcp_exhaustion(struct evaluation *evaluation)
{
    const struct host *host = evaluation->host;
    uint64_t failed_connects = 0, listener_pid = 0;

    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (!process->load)
            continue;

        failed_connects += process->load->load.no_port;
        if (process->load->load.unaccepted)
            listener_pid = process->load->pid;
    }

    struct reading ports = {.value = per_second(host, failed_connects), .harmful = true, .subject = "ports"};
    report_reading(evaluation, &ports, "%.0f connects a second find no free local port", ports.value);

    struct reading backlog = {.value = per_second(host, host->pulse.overflows),
                              .harmful = true,
                              .subject = "backlog",
                              .culprit_pid = listener_pid};
    report_reading(evaluation, &backlog, "%.0f connections a second are dropped from a listener's full queue",
                   backlog.value);
}
