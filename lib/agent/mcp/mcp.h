/* The Model Context Protocol over lines of JSON: with the handshake (up to 2025-11-25), and without
 * (2026-07-28). */
#pragma once

#include "evidence/stream/source.h"
#include "agent/toolbox/toolbox.h"

#define MCP_REQUEST_LIMIT (1 << 20)

/* Appends the line that answers one, or nothing for a notification. */
void mcp_answer(const struct workbench *bench, struct bytes line, struct buf *out);
/* Answers until the requests end. */
int mcp_serve(const struct workbench *bench, struct source *requests, int replies);
