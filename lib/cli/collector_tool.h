/* ks-record, ks-pcap and ks-profile, in a form in which any of them can do the work of the others too. */
#pragma once

#include "cli/collect.h"
#include "content/net/flows.h"

struct collector_tool {
    const struct tool *tool;
    const struct output_options *output;
    const char *extra_formats; /* as for tool_open_output() */
    unsigned aspects;          /* what its collector covers */
    int output_trouble;        /* its exit code if the output cannot be opened */

    /* Checks the parsed options, and moves the command from `operands` to `collector_session`. Returns
     * whether there is something to record. It exits on bad usage. */
    bool (*prepare)(strings *operands);
    /* Does the tool's job if there is nothing to record, and returns its exit code. */
    int (*read)(const strings *operands);

    /* Whether the options ask for more than what the command does. May be NULL. */
    bool (*watches_host)(void);

    struct collector_plan (*plan)(void);
    /* Where its events go on their way to `output`. */
    struct sink *(*sink)(struct output *output);
    /* Writes what needs all the events first. May be NULL. */
    int (*conclude)(struct output *output);
};

/* The options of all three tools store into this, since they record in one session. */
extern struct session_options collector_session;

extern const struct collector_tool record_tool, pcap_tool, profile_tool;

/* Lets a tracer make the flows of ks-pcap, as it does in ks-run where there is no eBPF. NULL means none. */
void record_tool_take_flows(const struct flows_options *flows);
/* Returns NULL if the options of ks-pcap ask for what only real packets can give. */
const struct flows_options *pcap_tool_flows(void);

/*
 * Passes the evidence in `operands` to the tool's sink and concludes. If that evidence was recorded without
 * the tool's collector, it says that there is nothing to collect. Returns the exit code.
 */
int collector_tool_read(const struct collector_tool *tool, const strings *operands);
/* Whether the options ask for one of the tool's extra formats. */
bool collector_tool_exports(const struct collector_tool *tool);
