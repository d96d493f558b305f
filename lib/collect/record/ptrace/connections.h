/* Makes flows of what the tracer saw go through sockets. */
#pragma once

#include "collect/record/ptrace/message.h"
#include "content/net/flows.h"

struct connections;

struct connections *connections_new(const struct flows_options *options, struct sink *sink);
/* Takes a TRACE_TRAFFIC. */
void connections_take(struct connections *connections, const struct trace_message *message);
/* Asks the kernel what has become of the connections. Call it often. */
void connections_poll(struct connections *connections);
/* Whether a peer is still acknowledging what was sent to it. */
bool connections_are_draining(struct connections *connections);
/* Reports the flows that are still open. */
void connections_finish(struct connections *connections);
void connections_free(struct connections *connections);
