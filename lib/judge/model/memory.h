/* How much memory a run's processes had, at their peak and over time. */
#pragma once

#include "judge/model/commands.h"

/* How one process's memory grew, if it kept growing. */
struct growth {
    const struct event *exec; /* NULL if it is not known */
    uint32_t pid;
    uint64_t from, to; /* bytes, early and late */
    uint64_t allocations, releases;
    bool resident; /* otherwise it is memory that was mapped */
    int64_t active;
};

/* What an address space can have added to the tree's memory while it lived. */
struct span_of_life {
    int64_t time;
    int64_t private_bytes, unsampled_bytes; /* positive at its start, negative at its end */
};

struct memory {
    struct map spaces; /* the live address spaces, by pid */
    VEC(struct span_of_life) lives;
    struct event *largest; /* the peak of one process, or a sample of the whole tree */
    uint64_t least_peak;   /* the tree's peak was at least this */
    uint64_t largest_usage;
    struct growth leak;   /* the worst; `to` is 0 if there is none */
    struct growth brief;  /* the longest of those that were too short to judge */
    uint64_t most_growth; /* of any process over its second half, leak or not */
};

void memory_observe(struct memory *memory, struct commands *commands, const struct event *event);
/* The tree's peak was at most this. */
uint64_t memory_greatest_peak(const struct memory *memory);
void memory_cleanup(struct memory *memory);
