#include "signal/engine/detectors.h"

#include <inttypes.h>

#include "base/units.h"

/* In percent of the interval. */
static double portion(const struct exam *exam, int64_t duration)
{
    return 100 * (double)duration / (double)exam->host->pulse.interval;
}

static double per_second(const struct exam *exam, uint64_t count)
{
    return (double)count * SECOND / (double)exam->host->pulse.interval;
}

static double per_cpu(const struct exam *exam, double figure)
{
    return figure / (double)exam->host->pulse.cpus;
}

static double waiting(const struct exam *exam)
{
    return per_cpu(exam, portion(exam, exam->host->pulse.waited));
}

/* A throttled or pinned task waits too, while CPUs stand idle. That is not the host's trouble. */
void examine_cpu_saturation(struct exam *exam)
{
    double busy = per_cpu(exam, portion(exam, exam->host->pulse.cpu));
    report_reading(exam, (struct reading){.value = waiting(exam), .harmful = busy >= 75},
                   "%.1f tasks are waiting for each of %" PRIu64 " CPUs", waiting(exam) / 100,
                   exam->host->pulse.cpus);
}

void examine_cpu_throttling(struct exam *exam)
{
    vec_each(event, &exam->host->current) {
        const struct cgroup_fields *group = &(*event)->cgroup;
        if ((*event)->type != EVENT_CGROUP || !group->periods)
            continue;
        double throttled = 100 * (double)group->throttled_periods / (double)group->periods;
        report_reading(exam,
                       (struct reading){.value = throttled,
                                        .harmful = portion(exam, group->throttled) >= 20,
                                        .subject = group->path,
                                        .cgroup = group->path},
                       "%s reaches its CPU limit in %.0f%% of periods", group->path, throttled);
    }
}

void examine_process_thrashing(struct exam *exam)
{
    double switches = per_cpu(exam, per_second(exam, exam->host->pulse.switches));
    report_reading(exam, (struct reading){.value = switches, .harmful = waiting(exam) >= 100},
                   "each CPU switches tasks %s times a second, with %.1f waiting",
                   show_count((uint64_t)switches).text, waiting(exam) / 100);
}

/* A shell script forks as fast as one CPU lets it, and makes nobody wait. */
void examine_fork_storm(struct exam *exam)
{
    double forks = per_second(exam, exam->host->pulse.forks);
    report_reading(exam, (struct reading){.value = per_cpu(exam, forks), .harmful = waiting(exam) >= 100},
                   "%s processes start a second, with %.1f tasks waiting for each CPU",
                   show_count((uint64_t)forks).text, waiting(exam) / 100);
}

/* The innermost cgroup that stalls at its own limit, or NULL if it is the host that is short. */
static const char *starved_cgroup(const struct exam *exam)
{
    const char *found = NULL;
    vec_each(event, &exam->host->current) {
        const struct cgroup_fields *group = &(*event)->cgroup;
        if ((*event)->type == EVENT_CGROUP && group->memory_limit &&
            group->memory >= group->memory_limit / 10 * 9 &&
            group->memory_stall >= exam->host->pulse.memory_stall / 2 &&
            (!found || strlen(group->path) > strlen(found)))
            found = group->path;
    }
    return found;
}

void examine_memory_pressure(struct exam *exam)
{
    const struct pulse_fields *pulse = &exam->host->pulse;
    const char *cgroup = starved_cgroup(exam);
    double stalled = portion(exam, pulse->memory_stall);
    report_reading(exam, (struct reading){.value = stalled, .harmful = true, .cgroup = cgroup},
                   "tasks stall on memory %.0f%% of the time%s%s; the host has %s of %s available", stalled,
                   cgroup ? " at the limit of " : "", cgroup ? cgroup : "", show_size(pulse->available).text,
                   show_size(pulse->memory).text);
}

/* Pages that only go out are idle ones, and pages that only come in are a program waking. */
void examine_swap_thrashing(struct exam *exam)
{
    double in = per_second(exam, exam->host->pulse.swapped_in),
           out = per_second(exam, exam->host->pulse.swapped_out);
    report_reading(
        exam, (struct reading){.value = MIN(in, out) / KIB, .harmful = true, .cgroup = starved_cgroup(exam)},
        "%s a second are swapped in and %s out", show_size((uint64_t)in).text, show_size((uint64_t)out).text);
}

/* Writeback fills a queue too, and nobody waits for it. A kernel without PSI has only the blocked time to go
 * by. */
void examine_io_bottleneck(struct exam *exam)
{
    double stalled = portion(exam, exam->host->pulse.io_stall);
    map_each(entry, &exam->host->processes) {
        const struct host_process *process = entry->value;
        stalled = MAX(stalled, process->load && !process->load->load.blocker
                                   ? MIN(portion(exam, process->load->load.blocked), 100)
                                   : 0);
    }
    vec_each(event, &exam->host->current) {
        const struct disk_fields *disk = &(*event)->disk;
        if ((*event)->type == EVENT_DISK)
            report_reading(exam,
                           (struct reading){.value = portion(exam, disk->queued) / 100,
                                            .harmful = stalled >= 30,
                                            .subject = disk->name},
                           "%s has %.0f requests queued, each taking %s, and tasks stall %.0f%% of the time",
                           disk->name, portion(exam, disk->queued) / 100,
                           show_duration(disk->queued / (int64_t)MAX(1, MIN(disk->requests, INT32_MAX))).text,
                           stalled);
    }
}

/* The subject is whoever holds the others up, so that a hundred waiters make one signal. */
void examine_blocking_syscall(struct exam *exam)
{
    struct map longest = {0};
    map_each(entry, &exam->host->processes) {
        const struct event *load = ((const struct host_process *)entry->value)->load;
        if (!load || load->load.stuck < 100 * MILLISECOND)
            continue;
        AUTO_FREE char *subject =
            load->load.blocker ? xprintf("%" PRIu64, load->load.blocker) : xstrdup(load->load.call);
        struct map_entry *slot = map_put(&longest, bytes_of(subject));
        if (!slot->value || ((const struct event *)slot->value)->load.stuck < load->load.stuck)
            slot->value = (void *)load;
    }
    map_each(entry, &longest) {
        const struct event *event = entry->value;
        const struct load_fields *load = &event->load;
        report_reading(exam,
                       (struct reading){.value = (double)load->stuck / MILLISECOND,
                                        .harmful = true,
                                        .subject = entry->key,
                                        .culprit = load->blocker ?: event->pid,
                                        .victim = event->pid},
                       "%s has been blocked in %s for %s%s", load->name, load->call,
                       show_duration(load->stuck).text, load->blocker ? ", on another's lock" : "");
    }
    map_clear(&longest, NULL);
}

/* The host's own counters miss other network namespaces, and the processes' miss connections older than the
 * watch. */
void examine_network_degradation(struct exam *exam)
{
    const struct pulse_fields *pulse = &exam->host->pulse;
    const struct host_process *worst = NULL;
    double resent = 0, sent = 0;
    map_each(entry, &exam->host->processes) {
        const struct host_process *process = entry->value;
        resent += process->now[METRIC_RETRANSMITS];
        sent += process->now[METRIC_SEGMENTS];
        worst =
            process->now[METRIC_RETRANSMITS] > (worst ? worst->now[METRIC_RETRANSMITS] : 1) ? process : worst;
    }
    if (per_second(exam, pulse->retransmits) > 2 * resent) {
        resent = per_second(exam, pulse->retransmits);
        sent = per_second(exam, pulse->segments);
    }
    double loss = 100 * resent / MAX(MAX(sent, resent), 1);
    report_reading(exam, (struct reading){.value = loss, .harmful = resent >= 10},
                   "%.0f%% of TCP segments are sent again, %.0f a second%s%s", loss, resent,
                   worst ? ", lately to " : "", worst ? worst->peer : "");
}

void examine_tcp_exhaustion(struct exam *exam)
{
    const struct pulse_fields *pulse = &exam->host->pulse;
    uint64_t portless = 0, listener = 0;
    map_each(entry, &exam->host->processes) {
        const struct event *load = ((const struct host_process *)entry->value)->load;
        portless += load ? load->load.no_port : 0;
        listener = load && load->load.unaccepted ? load->pid : listener;
    }
    report_reading(exam,
                   (struct reading){.value = per_second(exam, portless), .harmful = true, .subject = "ports"},
                   "%.0f connects a second find no free local port", per_second(exam, portless));
    report_reading(exam,
                   (struct reading){.value = per_second(exam, pulse->overflows),
                                    .harmful = true,
                                    .subject = "backlog",
                                    .culprit = listener},
                   "%.0f connections a second are dropped from a listener's full queue",
                   per_second(exam, pulse->overflows));
}
