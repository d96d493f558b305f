/* Gives each of several nested tools its own part of the events of their one session. */
#pragma once

#include "cli/collector_tool.h"

struct router;

/* Opens the outputs of the tools, and connects `session` to them as collect_prepare() does. An event that
 * belongs to no tool in particular goes to the first. */
struct router *router_open(const struct collector_tool *const *tools, size_t count,
                           struct session_options *session);
struct sink *router_sink(struct router *router);
/* Lets each tool conclude, and finishes the outputs. */
int router_finish(struct router *router);
void router_free(struct router *router);
DEFINE_CLEANUP(router)
