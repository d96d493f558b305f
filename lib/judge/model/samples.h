/* CPU time by function, library and kind of work. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

enum work {
    WORK_COMPRESSION,
    WORK_CRYPTOGRAPHY,
    WORK_HASHING,
    WORK_KERNEL,
    WORK_OTHER,
    WORK_COUNT
};

struct cost {
    const char *name, *library;
    uint64_t self, total; /* samples in it, and in it or in what it called */
    uint64_t last_sample; /* so that recursion counts once */
    int work;             /* WORK_OTHER if its names say nothing */
};

typedef VEC(const struct cost *) costs;

struct samples {
    uint64_t count, by_work[WORK_COUNT];
    int64_t period;
    struct map functions; /* struct cost, by name and library */
    struct map libraries; /* struct cost, by name */
    bool keep_stacks;
    struct map
        stacks; /* a count, by a list: the command, then each function and its library, outermost first */
    struct buf key;
};

void samples_observe(struct samples *samples, const struct event *event);
/* The entries of `functions` or `libraries` that have samples of their own, costliest first. Free `at`. */
costs samples_ranked(const struct map *table);
const char *work_name(enum work work);
void samples_cleanup(struct samples *samples);
