/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the packet capture's BPF program and its loader agree on. */
#pragma once

#include <linux/types.h>

/* The process that made a socket. An accepted socket inherits its listener's. */
struct owner {
    __u32 pid;
    char command[16];
};

/* The bytes of the IP packet follow. */
struct captured {
    __u64 time;
    struct owner owner;
    __u32 length, size, incoming;
};
