/* The reply to a coding agent's stop hook: Claude Code's Stop, or Gemini CLI's AfterAgent. */
#pragma once

#include "judge/model/model.h"

/* `request` is the JSON that the agent sent, or empty. The agent is sent back at most `limit` times in a row.
 */
int hook_reply(struct buf *out, const struct model *model, struct bytes prompt, struct bytes request,
               int64_t limit);
/* Reads what the agent sent to standard input, unless that is a terminal or says nothing in time. */
void hook_read_request(struct buf *request);
