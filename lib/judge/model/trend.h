/* Whether an amount of memory keeps growing. The top of trend.c gives the method. */
#pragma once

#include "base/alloc.h"

#define TREND_BUCKETS 128

/* Empty when zeroed. */
struct trend {
    uint32_t floors[TREND_BUCKETS]; /* the least value in each bucket of time, in KiB */
    uint32_t count;                 /* of buckets in use */
    uint32_t level;                 /* the latest value, in KiB */
    int64_t width;                  /* of a bucket, in nanoseconds */
};

struct trend_verdict {
    bool keeps_growing;
    uint64_t early, middle, late; /* floors in bytes: after start-up, half-way, and at the end */
};

/* `time` counts from the start, and never goes back. */
void trend_add(struct trend *trend, int64_t time, uint64_t bytes);
struct trend_verdict trend_judge(const struct trend *trend);
