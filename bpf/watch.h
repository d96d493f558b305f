/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What watch.bpf.c shares with user space (lib/collect/watch). None of this is ever stored. */
#pragma once

#include <linux/types.h>

/* The counters that are kept for each thread. Times are in nanoseconds. */
enum thread_counter {
    TALLY_CPU,
    TALLY_WAITED,   /* time on a run queue */
    TALLY_BLOCKED,  /* time in a sleep that counts as blocked; see enum sleep_kind */
    TALLY_SWITCHES, /* context switches, voluntary or not */
    TALLY_FAULTS,   /* major page faults */
    TALLY_MINOR,    /* minor page faults */
    TALLY_READ,     /* read_bytes of /proc/PID/io */
    TALLY_WRITTEN,  /* write_bytes */
    TALLY_OFFERED,  /* wchar */
    TALLY_FORKS,
    TALLY_COUNT
};

/* What a thread has done since it was last reported. */
struct thread_report {
    __u64 tallies[TALLY_COUNT];
    __u64 started; /* when its process started, in nanoseconds since boot */
    __u64 cgroup;  /* the id of its cgroup in version 2 */
    __u64 stuck;   /* for how long it has been blocked, if it still is */
    /* The CPU time of reaped children. It is set only without eBPF, when nothing else shows the children that
     * start and exit between two scans of /proc. */
    __u64 children_cpu;
    __u32 pid, ppid;
    __u32 resident; /* in pages */
    __u32 fd_room;  /* the size of its descriptor table */
    __s32 call;     /* the system call in which it last blocked; -1 outside any */
    union {
        __u32 wait_status; /* if `last` is set */
        __u32 oom_trigger; /* if `oom_victim` is set: the pid that asked for memory */
    };
    char name[16];
    __u8 kernel;     /* it is a kernel thread */
    __u8 niced;      /* it has a positive nice value, or SCHED_IDLE */
    __u8 last;       /* it has exited, as the last thread of its process */
    __u8 oom_victim; /* the OOM killer has chosen it; such a report has no counters */
};

/* What happened to a process's TCP sockets since user space last looked. */
struct tcp_counters {
    __u32 connects;
    __u32 no_port; /* connects that failed for lack of a local port */
    __u32 retransmits;
    __u32 segments; /* sent by the connections that retransmitted */

    /* The peer of the latest retransmission. */
    __u16 family, port;
    __u8 peer[16];
};

enum latency_kind {
    LATENCY_RUNQUEUE,
    LATENCY_BLOCK_IO,
    LATENCY_SYSCALL,
    LATENCY_KINDS
};

/* Bucket N counts the latencies from 2^N to 2^(N+1) microseconds. The first and last are open-ended. */
#define LATENCY_BUCKETS 28

struct latency_histograms {
    __u64 counts[LATENCY_KINDS][LATENCY_BUCKETS];
};

/* The size of the table sleep_kinds, which is indexed by system call number. */
#define WATCHED_SYSCALLS 512

/* Whether a thread that sleeps in a system call counts as blocked. */
enum sleep_kind {
    SLEEP_BLOCKS_IF_UNINTERRUPTIBLE,
    SLEEP_BLOCKS,
    SLEEP_NEVER_BLOCKS
};
