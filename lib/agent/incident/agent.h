/* Takes each signal of a stream through six phases: observe, explain, simulate, decide, execute, verify. */
#pragma once

#include "agent/llm/chat.h"

enum approval {
    APPROVE_ASK,
    APPROVE_NEVER,
    APPROVE_AUTO
};

struct agent_options {
    const char *database, *policy, *scope, *approve;
    const char *directory; /* for a bundle of each incident */
    int64_t window;
    bool recorded; /* the input is a file */
    void (*warn)(const char *message);
};

/* clang-format off */
#define AGENT_DEFAULTS {.window = 2 * SECOND, .warn = notice_text}
#define AGENT_OPTIONS(agent) \
    {"approve", 0, OPTION_TEXT, &(agent).approve, "WHEN", "ask (default; on the terminal), never, or auto (what can be undone)"}, \
    {"policy", 0, OPTION_TEXT, &(agent).policy, "FILE", "allow only these actions and targets"}, \
    {"scope", 0, OPTION_TEXT, &(agent).scope, "CGROUP", "touch nothing outside this cgroup"}
/* clang-format on */

struct agent;

/* Borrows everything. `chat` may be NULL. The phases go to `next`, and so does the input, but for its own
 * phases. */
struct agent *agent_new(const struct agent_options *options, struct chat *chat, struct sink *next);
struct sink *agent_sink(struct agent *agent);
/* Ends the open incidents at the end of a stream. An action that has not been verified is undone. */
int agent_conclude(struct agent *agent);
/* Then forgets that stream, for another. With `wish` it acts on that alone (on anything, if it is not
 * `made`); with NULL, on nothing. */
void agent_start_over(struct agent *agent, const struct proposal *wish);
/* Concludes, and lets go on whatever it has paused. */
int agent_finish(struct agent *agent);

bool agent_is_busy(const struct agent *agent);
/* With its scene, its database and the latest diagnoses. */
struct tool_context agent_tool_context(const struct agent *agent);
void agent_free(struct agent *agent);
DEFINE_CLEANUP(agent)
