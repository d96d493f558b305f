/* The Model Context Protocol over lines of JSON: with the handshake (up to 2025-11-25), and without
 * (2026-07-28). */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "evidence/stream/source.h"

#define MCP_REQUEST_LIMIT (1 << 20)

/* Appends the line that answers one, or nothing for a notification. */
void mcp_answer(const struct tool_context *bench, struct bytes line, struct buf *out);
/* Answers until the requests end. */
int mcp_serve(const struct tool_context *bench, struct source *requests, int replies);
