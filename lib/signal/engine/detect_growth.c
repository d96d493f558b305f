#include "signal/engine/detectors.h"

#include <inttypes.h>

#include "base/units.h"
#include "evidence/stream/render.h"

/* A leak too slow to show in the window shows in one this many times as long. */
#define LONG_WINDOW 30
#define HORIZON (MINUTE * 60 * 24 * 7)
#define CRITICAL (10 * MINUTE)
#define DEATHS_KEPT 64

static void follow(struct climb *climb, int64_t clock, int64_t stretch, uint64_t level)
{
    climb->lowest = climb->began ? MIN(climb->lowest, level) : level;
    climb->began = climb->began ?: clock;
    if (clock - climb->began < stretch)
        return;
    memmove(climb->floors, climb->floors + 1, sizeof(climb->floors) - sizeof(*climb->floors));
    climb->floors[CLIMB_STEPS - 1] = climb->lowest;
    climb->count++;
    climb->began = clock;
    climb->lowest = level;
}

/* How far the floor has risen, if each quarter of the window had its part in that. A cache that levels off
 * has not. */
static uint64_t steady_gain(const struct climb *climb)
{
    const uint64_t *floors = climb->floors;
    uint64_t gain = floors[CLIMB_STEPS - 1] - MIN(floors[0], floors[CLIMB_STEPS - 1]);
    for (size_t i = 0; i + 2 < CLIMB_STEPS; i++)
        if (floors[i + 2] < floors[i] + gain / 7)
            return 0;
    return climb->count >= CLIMB_STEPS ? gain : 0;
}

/* The value is the gain, and the trend is in the same unit. */
static struct reading read_climbs(const struct exam *exam, struct climb climbs[2], uint64_t level,
                                  uint64_t left, uint64_t unit)
{
    for (size_t i = 0; i < 2; i++)
        follow(&climbs[i], exam->host->clock, exam->setting->hold * (i ? LONG_WINDOW : 1) / CLIMB_STEPS,
               level);
    size_t which =
        steady_gain(&climbs[0]) / unit < (uint64_t)exam->setting->threshold && steady_gain(&climbs[1]);
    double gain = (double)steady_gain(&climbs[which]),
           span = (double)exam->setting->hold * (which ? LONG_WINDOW : 1) * (CLIMB_STEPS - 1) / CLIMB_STEPS;
    double exhaustion = gain > 0 ? MIN((double)left * span / gain, HORIZON) : HORIZON;
    return (struct reading){.value = gain / (double)unit,
                            .harmful = exhaustion < HORIZON,
                            .baseline = (double)climbs[which].floors[0] / (double)unit,
                            .trend = gain / (double)unit * MINUTE / span,
                            .exhaustion = MAX((int64_t)exhaustion, 1),
                            .critical = exhaustion < CRITICAL};
}

static void report_leak(struct exam *exam, const struct host_process *process, struct reading reading,
                        const char *level, const char *unit)
{
    AUTO_FREE char *subject = xprintf("%u", process->identity->pid);
    reading.subject = subject;
    reading.culprit = process->identity->pid;
    report_reading(
        exam, reading, "%s has grown to %s, by %.0f %s a minute; there will be no more in %.0f minutes",
        process->identity->identity.name, level, reading.trend, unit, (double)reading.exhaustion / MINUTE);
}

void examine_memory_leak(struct exam *exam)
{
    map_each(entry, &exam->host->processes) {
        struct host_process *process = entry->value;
        struct reading reading = process->resident && !process->gone_at
                                     ? read_climbs(exam, process->memory_climbs, process->resident,
                                                   exam->host->pulse.available, MIB)
                                     : (struct reading){0};
        if (reading.harmful)
            report_leak(exam, process, reading, show_size(process->resident).text, "MB");
    }
}

void examine_fd_leak(struct exam *exam)
{
    map_each(entry, &exam->host->processes) {
        struct host_process *process = entry->value;
        struct reading reading =
            process->fds && !process->gone_at
                ? read_climbs(exam, process->fd_climbs, process->fds,
                              process->fd_limit - MIN(process->fds, process->fd_limit), 1)
                : (struct reading){0};
        /* At the limit it stops growing, which is no recovery. */
        if (process->fd_limit && !process->gone_at &&
            process->fds >= process->fd_limit - process->fd_limit / 100)
            reading = (struct reading){.value = (double)MAX(process->fds, (uint64_t)exam->setting->threshold),
                                       .harmful = true,
                                       .trend = reading.trend,
                                       .exhaustion = 1,
                                       .critical = true};
        AUTO_FREE char *level = reading.harmful ? xprintf("%" PRIu64 " of %" PRIu64 " descriptors",
                                                          process->fds, process->fd_limit)
                                                : NULL;
        if (level)
            report_leak(exam, process, reading, level, "descriptors");
    }
}

void examine_disk_filling(struct exam *exam)
{
    map_each(entry, &exam->host->volumes) {
        const struct volume *volume = entry->value;
        bool steady = volume->count == FREE_SAMPLES;
        for (size_t i = 0; i + 1 < FREE_SAMPLES; i++)
            steady &= volume->earlier[i] < volume->earlier[i + 1];
        if (!volume->size)
            continue;
        double spacing = (double)MAX(exam->host->pulse.interval, SECOND) / SECOND;
        double rate = steady ? (double)(volume->earlier[FREE_SAMPLES - 1] - volume->earlier[0]) /
                                   (FREE_SAMPLES - 1) / spacing
                             : 0;
        double used = 100 * (1 - (double)volume->free / (double)volume->size),
               trend = 100 * 60 * rate / (double)volume->size;
        double left = rate > 0 ? MIN((double)volume->free / rate * SECOND, HORIZON) : 0;
        report_reading(exam,
                       (struct reading){.value = MIN(used + trend, 100),
                                        .harmful = steady || used >= 99,
                                        .subject = entry->key,
                                        .rate = rate,
                                        .trend = trend,
                                        .exhaustion = (int64_t)left,
                                        .critical = used >= 99 || (steady && left < CRITICAL)},
                       "%s is %.0f%% full, with %s left, and grows by %s a second", entry->key, used,
                       show_size(volume->free).text, show_size((uint64_t)rate).text);
    }
}

void examine_oom_kill(struct exam *exam)
{
    const struct event *kill = NULL;
    vec_each(event, &exam->host->current)
        kill = (*event)->type == EVENT_OOM && !kill ? *event : kill;
    /* The kernel picks the largest, so its victim is our culprit. Its count can trail the kill by an
     * interval. */
    if (kill || exam->host->pulse.oom_kills)
        report_reading(exam,
                       (struct reading){.value = (double)MAX(exam->host->pulse.oom_kills, 1),
                                        .harmful = true,
                                        .culprit = kill ? kill->pid : 0,
                                        .culprit_name = kill ? kill->oom.name : NULL,
                                        .victim = kill ? kill->pid : 0,
                                        .critical = true},
                       "the kernel killed %s for want of memory",
                       kill && *kill->oom.name ? kill->oom.name : "a process");
}

struct series {
    int64_t clocks[DEATHS_KEPT];
    size_t count;
    uint64_t pid, ppid, status, signal;
    char name[16];
};

static void note_death(struct host *host, const struct event *event)
{
    const struct death_fields *death = &event->death;
    AUTO_FREE char *subject = xprintf("%s under %" PRIu64, death->name, death->ppid);
    struct series *series = map_make(&host->crashes, bytes_of(subject), sizeof(*series));
    series->clocks[series->count++ % DEATHS_KEPT] = host->clock;
    series->pid = event->pid;
    series->ppid = death->ppid;
    series->status = death->status;
    series->signal = death->signal;
    strncpy(series->name, death->name, sizeof(series->name) - 1);
}

void examine_crash_loop(struct exam *exam)
{
    struct host *host = exam->host;
    vec_each(event, &host->current)
        if ((*event)->type == EVENT_DEATH)
            note_death(host, *event);
    for (size_t i = host->crashes.entries.count; i--;) {
        AUTO_FREE char *subject = xstrdup(host->crashes.entries.at[i].key);
        const struct series *series = host->crashes.entries.at[i].value;
        size_t recent = 0;
        for (size_t k = 0; k < MIN(series->count, DEATHS_KEPT); k++)
            recent += host->clock - series->clocks[k] <= exam->setting->hold;
        if (recent)
            report_reading(exam,
                           (struct reading){.value = (double)recent,
                                            .harmful = true,
                                            .subject = subject,
                                            .culprit = series->pid,
                                            .culprit_name = series->name,
                                            .victim = series->ppid},
                           "%s has died %zu times in %s, lately %s %s", series->name, recent,
                           show_duration(exam->setting->hold).text, series->signal ? "of" : "with status",
                           series->signal ? show_signal(series->signal).text
                                          : show_count(series->status).text);
        else
            free(map_remove(&host->crashes, bytes_of(subject)));
    }
}
