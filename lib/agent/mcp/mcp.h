/* A server of the Model Context Protocol, which offers the toolbox over lines of JSON. */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "evidence/stream/source.h"

#define MCP_REQUEST_LIMIT (1 << 20)

/* Appends the line that answers a request. A notification or a response gets no answer. */
void mcp_answer(const struct tool_context *context, struct bytes line, struct buf *out);
/* Answers on `reply_fd` until the requests end. */
int mcp_serve(const struct tool_context *context, struct source *requests, int reply_fd);
