/* The collectors of packets: those of a process tree, those on an interface, and those in a file. */
#pragma once

#include "base/units.h"
#include "collect/session/collector.h"
#include "content/net/flows.h"

#define CAPTURE_DEFAULT_BUFFER (16 * MIB)

struct capture_options {
    struct flows_options flows;
    int64_t buffer;        /* the size of the kernel's ring buffer */
    bool need_payload;     /* slow a TCP sender down rather than miss what it sends */
    const char *filter;    /* as tcpdump takes it; may be NULL */
    const char *interface; /* may be NULL */
};

/* Captures the packets of the session's processes, with eBPF. */
struct collector_plan capture_tree_plan(const struct capture_options *options);
/* Captures all packets on options->interface, with libpcap. */
struct collector_plan capture_interface_plan(const struct capture_options *options);

/* Whether the file begins as a pcap or pcapng file does. */
bool capture_file_detect(const char *path);
/* Turns such a file into events. If it is cut or corrupt, this sets the error, emits a damage event and
 * returns 1. */
int capture_import(const char *path, const struct capture_options *options, struct sink *sink);

/* The rest is what libpcap.c does for tree.c. That cannot include libpcap's header, which clashes with
 * libbpf's. */

/* A compiled tcpdump expression, for raw IP packets. */
struct packet_filter;

struct packet_filter *packet_filter_new(const char *expression);
/* A NULL filter passes everything. */
bool packet_filter_passes(const struct packet_filter *filter, const struct packet *packet);
void packet_filter_free(struct packet_filter *filter);

/* Emits the collector event, and a blind spot if there is a filter. */
int capture_announce(const struct capture_options *options, struct sink *sink);
