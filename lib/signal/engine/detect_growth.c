/*
 * Detectors for resources that are running out: memory and descriptors that leak, and disks that fill.
 *
 * A process's use of memory or descriptors goes up and down with its work, so neither the level nor its slope
 * shows a leak. A leak raises the minimum, and temporary use does not. So a window is divided into
 * GROWTH_BUCKETS buckets, each of which keeps its lowest level, and the value of a reading is the rise from
 * the oldest bucket to the newest. The rise counts only if it is spread over the whole window, which excludes
 * a cache that fills and then levels off. A second, much longer window catches slow leaks.
 */
#include "signal/engine/monitor.h"

#include <inttypes.h>

#include "base/units.h"

#define LONG_WINDOW_FACTOR 30
/* Growth is harmless if the resource will last this long, and critical if it will not last this long. */
#define HARMLESS_EXHAUSTION (7 * (24 * HOUR))
#define CRITICAL_EXHAUSTION (10 * MINUTE)
/* A file system with this much in use is critical, even if it no longer grows. */
#define FULL_PERCENT 99

struct resource_use {
    uint64_t level;
    uint64_t remaining; /* how much more there is to be had */
    uint64_t unit;      /* how much of `level` makes 1 in the detector's measure */
};

static void add_sample(struct growth_window *window, int64_t length, int64_t clock, uint64_t level)
{
    if (window->open_since) {
        window->open_minimum = MIN(window->open_minimum, level);
    } else {
        window->open_minimum = level;
        window->open_since = clock;
    }

    if (clock - window->open_since < length / GROWTH_BUCKETS)
        return;

    memmove(window->minima, window->minima + 1, (GROWTH_BUCKETS - 1) * sizeof(*window->minima));
    window->minima[GROWTH_BUCKETS - 1] = window->open_minimum;
    window->finished_count++;

    window->open_since = clock;
    window->open_minimum = level;
}

/* How far the minimum has risen over the window, or 0 if it has not risen steadily. */
static uint64_t steady_gain(const struct growth_window *window)
{
    const uint64_t *minima = window->minima;
    uint64_t oldest = minima[0], newest = minima[GROWTH_BUCKETS - 1];

    if (window->finished_count < GROWTH_BUCKETS || newest <= oldest)
        return 0;

    /* Any two consecutive steps must together gain at least as much as one average step. */
    uint64_t average_step = (newest - oldest) / (GROWTH_BUCKETS - 1);
    for (size_t i = 0; i + 2 < GROWTH_BUCKETS; i++)
        if (minima[i + 2] < minima[i] + average_step)
            return 0;

    return newest - oldest;
}

/* Adds the current level to the history, and returns a reading whose value is the gain. */
static struct reading measure_growth(const struct evaluation *evaluation, struct growth_history *history,
                                     struct resource_use use)
{
    const struct setting *setting = evaluation->setting;
    int64_t short_length = setting->hold, long_length = setting->hold * LONG_WINDOW_FACTOR;

    add_sample(&history->short_window, short_length, evaluation->host->clock, use.level);
    add_sample(&history->long_window, long_length, evaluation->host->clock, use.level);

    const struct growth_window *window = &history->short_window;
    int64_t length = short_length;
    if (steady_gain(window) / use.unit < (uint64_t)setting->threshold && steady_gain(&history->long_window)) {
        window = &history->long_window;
        length = long_length;
    }

    double gain = (double)steady_gain(window);
    /* The time from the oldest bucket to the newest. */
    double span = (double)length * (GROWTH_BUCKETS - 1) / GROWTH_BUCKETS;
    double exhaustion = HARMLESS_EXHAUSTION;
    if (gain > 0)
        exhaustion = MIN((double)use.remaining * span / gain, HARMLESS_EXHAUSTION);

    return (struct reading){.value = gain / (double)use.unit,
                            .harmful = exhaustion < HARMLESS_EXHAUSTION,
                            .critical = exhaustion < CRITICAL_EXHAUSTION,
                            .baseline = (double)window->minima[0] / (double)use.unit,
                            .trend = gain / (double)use.unit * MINUTE / span,
                            .exhaustion = MAX((int64_t)exhaustion, 1)};
}

static void report_leak(struct evaluation *evaluation, const struct host_process *process,
                        struct reading reading, const char *level, const char *unit)
{
    AUTO_FREE char *subject = xprintf("%u", process->identity->pid);

    reading.subject = subject;
    reading.culprit_pid = process->identity->pid;
    report_reading(evaluation, &reading,
                   "%s has grown to %s, by %.0f %s a minute; there will be no more in %.0f minutes",
                   host_process_identity(process)->name, level, reading.trend, unit,
                   (double)reading.exhaustion / MINUTE);
}

void detect_memory_leak(struct evaluation *evaluation)
{
    map_each(entry, &evaluation->host->processes) {
        struct host_process *process = entry->value;
        if (!process->resident || process->gone_at)
            continue;

        struct resource_use use = {
            .level = process->resident, .remaining = evaluation->host->pulse.available, .unit = MIB};
        struct reading reading = measure_growth(evaluation, &process->memory_growth, use);

        if (reading.harmful)
            report_leak(evaluation, process, reading, show_size(process->resident).text, "MB");
    }
}

/* Whether it is within one percent of RLIMIT_NOFILE. */
static bool is_at_fd_limit(const struct host_process *process)
{
    return process->fd_limit && process->fds >= process->fd_limit - process->fd_limit / 100;
}

void detect_fd_leak(struct evaluation *evaluation)
{
    map_each(entry, &evaluation->host->processes) {
        struct host_process *process = entry->value;
        if (!process->fds || process->gone_at)
            continue;

        struct resource_use use = {.level = process->fds,
                                   .remaining = process->fd_limit - MIN(process->fds, process->fd_limit),
                                   .unit = 1};
        struct reading reading = measure_growth(evaluation, &process->fd_growth, use);

        /* At the limit the count stops growing, but the process has not recovered. */
        if (is_at_fd_limit(process)) {
            reading.value = (double)MAX(process->fds, (uint64_t)evaluation->setting->threshold);
            reading.harmful = true;
            reading.critical = true;
            reading.baseline = 0;
            reading.exhaustion = 1;
        }
        if (!reading.harmful)
            continue;

        AUTO_FREE char *level =
            xprintf("%" PRIu64 " of %" PRIu64 " descriptors", process->fds, process->fd_limit);
        report_leak(evaluation, process, reading, level, "descriptors");
    }
}

/* In bytes a second. It is 0 unless each sample has less free space than the one before. */
static double fill_rate(const struct volume *volume, int64_t interval)
{
    const uint64_t *samples = volume->free_samples;
    double seconds_apart = (double)MAX(interval, SECOND) / SECOND;

    if (volume->sample_count < FREE_SAMPLES)
        return 0;
    for (size_t i = 0; i + 1 < FREE_SAMPLES; i++)
        if (samples[i] >= samples[i + 1])
            return 0;

    return (double)(samples[FREE_SAMPLES - 1] - samples[0]) / (FREE_SAMPLES - 1) / seconds_apart;
}

void detect_disk_filling(struct evaluation *evaluation)
{
    map_each(entry, &evaluation->host->volumes) {
        const struct volume *volume = entry->value;
        if (!volume->size)
            continue;

        double rate = fill_rate(volume, evaluation->host->pulse.interval);
        double used_percent = 100 * (1 - (double)volume->free / (double)volume->size);
        double percent_a_minute = 100 * 60 * rate / (double)volume->size;
        bool filling = rate > 0, full = used_percent >= FULL_PERCENT;
        double exhaustion = filling ? MIN((double)volume->free / rate * SECOND, HARMLESS_EXHAUSTION) : 0;
        struct reading reading = {.value = MIN(used_percent + percent_a_minute, 100),
                                  .harmful = full || filling,
                                  .critical = full || (filling && exhaustion < CRITICAL_EXHAUSTION),
                                  .subject = entry->key,
                                  .culprit_rate = rate,
                                  .trend = percent_a_minute,
                                  .exhaustion = (int64_t)exhaustion};

        report_reading(evaluation, &reading, "%s is %.0f%% full, with %s left, and grows by %s a second",
                       entry->key, used_percent, show_size(volume->free).text,
                       show_size((uint64_t)rate).text);
    }
}
