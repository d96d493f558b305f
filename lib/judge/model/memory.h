/*
 * How much memory a run's processes had, at their peak and over time. The top of memory.c gives the method.
 */
#pragma once

#include "judge/model/commands.h"

/* How one process's memory grew, if it kept growing. */
struct growth {
    const struct event *exec; /* NULL if it is not known */
    uint32_t pid;
    uint64_t from, to;              /* bytes, early and late */
    uint64_t allocations, releases; /* of memory from the kernel */
    bool resident;                  /* `from` and `to` are resident bytes, as opposed to mapped bytes */
    int64_t active_time;
};

/* The start or the end of an address space. The amounts are positive at its start and negative at its end. */
struct memory_step {
    int64_t time;
    int64_t private_bytes;   /* the most that it can have added to the memory of the process tree */
    int64_t unsampled_bytes; /* the part of that which no sample saw */
};

struct memory {
    struct map address_spaces; /* the live ones, by pid */

    VEC(struct memory_step) steps;
    uint64_t largest_usage;    /* the largest sample of the whole process tree */
    uint64_t peak_lower_bound; /* the tree's peak was at least this */
    struct event *largest;     /* what shows that: the size of one process, or a sample of the tree */

    struct growth leak;   /* the worst; `to` is 0 if there is none */
    struct growth brief;  /* the longest growth that was too short to call a leak */
    uint64_t most_growth; /* of any process over the second half of its work, leak or not */
};

void memory_observe(struct memory *memory, struct commands *commands, const struct event *event);
/* The tree's peak was at most this. */
uint64_t memory_peak_upper_bound(const struct memory *memory);
void memory_cleanup(struct memory *memory);
