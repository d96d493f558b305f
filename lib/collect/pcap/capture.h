/* The collectors of packets: those of a process tree, those on an interface, and those in a file. */
#pragma once

#include "base/units.h"
#include "collect/session/collector.h"
#include "content/net/flows.h"

#define CAPTURE_DEFAULT_BUFFER (16 * MIB)

struct capture_options {
    struct flows_options flows;
    int64_t buffer;
    bool need_payload;     /* slow a TCP sender down rather than miss what it sends */
    const char *filter;    /* as tcpdump takes it; may be NULL */
    const char *interface; /* may be NULL */
};

struct collector_plan capture_tree_plan(const struct capture_options *options);
struct collector_plan capture_interface_plan(const struct capture_options *options);
/* Whether the file begins as pcap or pcapng does. */
bool capture_file_detect(const char *path);
/* Returns 1 if the file is cut or corrupt, with the error message set and a damage event emitted. */
int capture_import(const char *path, const struct capture_options *options, struct sink *sink);

/* A tcpdump expression, for raw IP packets. libpcap's header clashes with libbpf's, hence the wrapper. */
struct packet_filter;

struct packet_filter *packet_filter_new(const char *expression);
bool packet_filter_passes(const struct packet_filter *filter, const struct packet *packet);
void packet_filter_free(struct packet_filter *filter);
/* Emits the collector event, and a blind spot if there is a filter. */
int capture_announce(const struct capture_options *options, struct sink *sink);
