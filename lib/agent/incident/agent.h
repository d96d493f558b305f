/* The agent is a sink for telemetry and signals. It takes each raised signal through the six phases of an
 * incident: observe, explain, simulate, decide, execute and verify. */
#pragma once

#include "agent/incident/options.h"
#include "agent/llm/chat.h"

struct agent;

/* Borrows all its arguments. `chat` may be NULL. `next` gets the agent's phase events and every input event,
 * except the phase events of an earlier agent. */
struct agent *agent_new(const struct agent_options *options, struct chat *chat, struct sink *next);
struct sink *agent_sink(struct agent *agent);
/* Closes the open incidents at the end of a stream. An action that has not been verified is undone. */
int agent_end_stream(struct agent *agent);
/* Forgets a stream that has ended, to take another. If `requested` is NULL the agent takes no action on the
 * next stream. If requested->made, it acts only against that culprit, and tries that action first. Otherwise
 * it chooses for itself. */
void agent_reset(struct agent *agent, const struct proposal *requested);
/* Calls agent_end_stream(), and continues the processes that the agent has paused. */
int agent_finish(struct agent *agent);

bool agent_has_open_incidents(const struct agent *agent);
/* Returns a context for the tools, with the agent's host state, its database and its latest diagnoses. */
struct tool_context agent_tool_context(const struct agent *agent);
void agent_free(struct agent *agent);
DEFINE_CLEANUP(agent)
