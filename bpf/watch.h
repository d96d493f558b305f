/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the watcher's BPF program and its loader agree on. None of this is ever stored. */
#pragma once

#include <linux/types.h>

enum tally {
    TALLY_CPU,
    TALLY_WAITED,
    TALLY_BLOCKED,
    TALLY_SWITCHES,
    TALLY_FAULTS,
    TALLY_MINOR,
    TALLY_READ,
    TALLY_WRITTEN,
    TALLY_OFFERED,
    TALLY_FORKS,
    TALLY_COUNT
};

/* What a thread has done since it was last reported. */
struct thread_report {
    __u64 tallies[TALLY_COUNT];
    __u64 started, cgroup; /* of its process; the first in nanoseconds since boot */
    __u64 stuck;
    __u64 children_cpu; /* from /proc, where that is all there is of children too short-lived to be seen */
    __u32 pid, ppid, resident, fd_room;
    __s32 call;        /* in which it was last blocked; -1 outside any */
    __u32 wait_status; /* for a victim of the OOM killer, the pid that asked for memory */
    char name[16];
    __u8 kernel, niced, last; /* the last of its process has ended */
    __u8 victim;              /* it only says that this one is being killed for want of memory */
};

struct network_tallies {
    __u32 connects, no_port, retransmits, segments;
    __u16 family, port;
    __u8 peer[16];
};

enum histogram {
    HISTOGRAM_RUNQUEUE,
    HISTOGRAM_BLOCK,
    HISTOGRAM_SYSCALL,
    HISTOGRAM_COUNT
};

#define BUCKET_COUNT 28

struct histograms {
    __u64 counts[HISTOGRAM_COUNT][BUCKET_COUNT];
};

#define WATCHED_CALLS 512

enum sleep_kind {
    SLEEP_BY_STATE, /* it is blocked if it cannot be interrupted */
    SLEEP_BLOCKS,
    SLEEP_NEVER_BLOCKS
};
