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

/* The samples of one function or library. */
struct cost {
    const char *name, *library;
    uint64_t self;        /* samples in which it is the innermost frame */
    uint64_t total;       /* samples in which it is any frame */
    uint64_t last_sample; /* the number of the last sample in `total`, so that recursion counts once */
    enum work work;       /* WORK_OTHER if its name says nothing */
};

typedef VEC(const struct cost *) costs;

struct samples {
    uint64_t count, by_work[WORK_COUNT];
    int64_t period;
    struct map functions; /* struct cost, by name and library */
    struct map libraries; /* struct cost, by name */
    bool keep_stacks;
    /* With `keep_stacks`, a count for each stack. The key is a list: the command, and then each function and
     * its library, outermost first. */
    struct map stacks;
    struct buf key; /* scratch space */
};

void samples_observe(struct samples *samples, const struct event *event);
/* The entries of `functions` or `libraries` that have samples of their own, costliest first. The caller frees
 * `at`. */
costs samples_ranked(const struct map *table);
const char *work_name(enum work work);
void samples_cleanup(struct samples *samples);
