/* Whether a quantity keeps growing, judged from its floors over time in a fixed amount of memory. */
#pragma once

#include "base/alloc.h"

#define TREND_BUCKETS 128

/* Empty when zeroed. */
struct trend {
    uint32_t floors[TREND_BUCKETS]; /* in KB: the least in each stretch of time */
    uint32_t count, level;
    int64_t width;
};

struct trend_verdict {
    bool keeps_growing;
    uint64_t early, middle, late; /* bytes */
};

/* `time` counts from the start, and never goes back. */
void trend_add(struct trend *trend, int64_t time, uint64_t bytes);
struct trend_verdict trend_judge(const struct trend *trend);
