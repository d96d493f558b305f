/* The function behind each entry of model_tools[]. The table in tools.c says what each one does. */
#pragma once

#include "agent/toolbox/toolbox.h"

/* bundles.c */
int tool_list_bundles(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_summary(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_threads(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_wall_time(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_query(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_verify(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_diff(const struct tool_context *context, const json_t *arguments, struct buf *reply);

/* hosts.c */
int tool_current_signals(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_compare_baseline(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_signal_history(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_top_processes(const struct tool_context *context, const json_t *arguments, struct buf *reply);

/* remedies.c */
int tool_simulate(const struct tool_context *context, const json_t *arguments, struct buf *reply);
int tool_propose_action(const struct tool_context *context, const json_t *arguments, struct buf *reply);
