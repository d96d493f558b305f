/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What capture.bpf.c shares with user space (lib/collect/pcap/tree.c). */
#pragma once

#include <linux/types.h>

/* The process that made a socket. An accepted socket has the owner of its listener. */
struct socket_owner {
    __u32 pid;
    char command[16];
};

/* A record in the ring buffer. The first `captured_length` bytes of the IP packet follow it. */
struct packet_record {
    __u64 time;
    struct socket_owner owner;
    __u32 length; /* of the whole packet */
    __u32 captured_length;
    __u32 incoming;
};
