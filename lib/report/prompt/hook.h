/* The reply to a coding agent's stop hook: Claude Code's and Codex's Stop, or Gemini CLI's AfterAgent. */
#pragma once

#include "judge/model/model.h"

/*
 * Appends the JSON reply. If the agent can do something about a claim, it blocks the agent from stopping and
 * gives it `prompt`, but at most `limit` times in a row. `request` is the JSON that the agent sent, or empty.
 */
int hook_reply(struct buf *out, const struct model *model, struct bytes prompt, struct bytes request,
               int64_t limit);
/* The two replies. The second lets the agent stop, and tells the user if the work is not confirmed. */
void hook_reply_block(struct buf *out, struct bytes prompt);
void hook_reply_release(struct buf *out, const struct model *model);
/* Reads what the agent sent to standard input, unless that is a terminal or stays silent for too long. */
void hook_read_request(struct buf *request);
