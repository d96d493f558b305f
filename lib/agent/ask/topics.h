/* Answers without a language model: keywords select topics, and each topic says where its answer is found. */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "report/summary/report_data.h"

/* Whether the text tells us to act, such as "fix it", as opposed to asking whether or how to. */
bool question_is_fix_command(const char *question);
/* Appends the answer to `out`. It comes from `run` or, if that is NULL, from the tools. If the question is
 * about no known topic, this appends an overview and returns false. */
bool topics_answer(const char *question, const struct tool_context *context, const struct report_data *run,
                   struct buf *out);
