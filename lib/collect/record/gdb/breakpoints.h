/* The memory of the debugged process, with its breakpoints and watchpoints. `tid` is a stopped thread. */
#pragma once

#include "collect/record/gdb/processor.h"

struct breakpoint {
    uint64_t address;
    char original[BREAKPOINT_SIZE];
    bool inserted; /* one that has been removed is remembered, since its trap may be reported later */
};

typedef VEC(struct breakpoint) breakpoints;

/* Appends memory as it would be without breakpoints, as far as it is mapped. Returns whether that was all. */
bool breakpoints_read_memory(const breakpoints *list, pid_t tid, uint64_t address, size_t size,
                             struct buf *out);
/* It can write to code, and leaves the breakpoints in place. */
bool breakpoints_write_memory(breakpoints *list, pid_t tid, uint64_t address, struct bytes data);

/* NULL unless there is or was one at this address. */
struct breakpoint *breakpoints_find(const breakpoints *list, uint64_t address);
bool breakpoints_insert(breakpoints *list, pid_t tid, uint64_t address);
bool breakpoints_remove(breakpoints *list, pid_t tid, uint64_t address);
/* Puts the trap or the original instruction into memory, and leaves the list as it is. */
bool breakpoint_write(const struct breakpoint *breakpoint, pid_t tid, bool trap);

/* `range` may have any size and alignment. The first fails if there are too few debug registers. */
bool watches_add(watches *list, struct watched_range range);
void watches_remove(watches *list, struct watched_range range);
