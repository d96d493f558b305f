/*
 * A leak raises the least amount that a program holds, whereas ordinary work only raises the peaks. So a
 * trend keeps the minimum, or floor, of each bucket of time. When the buckets run out, neighbours are merged
 * and the width doubles, so a trend takes a fixed amount of memory.
 *
 * To judge it, the buckets are grouped into eight windows of equal length, and the windows' floors are
 * compared.
 */
#include "judge/model/trend.h"

#include "base/units.h"

#define FIRST_WIDTH 20000 /* nanoseconds */
#define WINDOWS 8
/* An interpreter grows by a few megabytes just in starting, and allocators keep as much in reserve. */
#define LEAST_GROWTH (4 * MIB)

static void double_width(struct trend *trend)
{
    for (size_t i = 0; i < trend->count; i++)
        trend->floors[i / 2] = i % 2 ? MIN(trend->floors[i / 2], trend->floors[i]) : trend->floors[i];
    trend->count = (trend->count + 1) / 2;
    trend->width *= 2;
}

void trend_add(struct trend *trend, int64_t time, uint64_t bytes)
{
    uint32_t level = (uint32_t)MIN(bytes / KIB, UINT32_MAX);

    if (trend->width <= 0)
        *trend = (struct trend){.level = level, .width = FIRST_WIDTH};
    while (time / TREND_BUCKETS >= trend->width)
        double_width(trend);

    /* The previous level has held until now. */
    while (trend->count <= time / trend->width)
        trend->floors[trend->count++] = trend->level;
    trend->floors[trend->count - 1] = MIN(trend->floors[trend->count - 1], level);
    trend->level = level;
}

/* Returns how many buckets to judge. A program that frees everything just before it exits still grew until
 * then, so a fall in the last quarter is left out. */
static size_t end_of_work(const struct trend *trend)
{
    size_t highest = 0;
    for (size_t i = 0; i < trend->count; i++)
        if (trend->floors[i] >= trend->floors[highest])
            highest = i;

    /* A plateau that dips a little is still work. */
    uint32_t nearly_highest = trend->floors[highest] - trend->floors[highest] / 16;
    size_t end = highest + 1;
    while (end < trend->count && trend->floors[end] >= nearly_highest)
        end++;
    return end > trend->count * 3 / 4 ? end : trend->count;
}

struct trend_verdict trend_judge(const struct trend *trend)
{
    int64_t floors[WINDOWS];
    size_t count = end_of_work(trend);

    if (count < 2 * WINDOWS)
        return (struct trend_verdict){0};

    for (size_t window = 0; window < WINDOWS; window++) {
        floors[window] = INT64_MAX;
        for (size_t i = window * count / WINDOWS; i < (window + 1) * count / WINDOWS; i++)
            floors[window] = MIN(floors[window], trend->floors[i] * KIB);
    }

    /* The first window is start-up. Steady growth puts a third of the rest in each pair of windows; a cache
     * that levels off puts next to none in the last. The divisors leave room for uneven growth. */
    int64_t growth = floors[7] - floors[1];
    bool steady = floors[5] - floors[3] >= growth / 10 && floors[7] - floors[5] >= growth / 8 &&
                  trend->floors[count - 1] * KIB - floors[6] >= growth / 16;

    return (struct trend_verdict){.keeps_growing = steady && growth >= LEAST_GROWTH,
                                  .early = (uint64_t)floors[1],
                                  .middle = (uint64_t)floors[4],
                                  .late = (uint64_t)floors[7]};
}
