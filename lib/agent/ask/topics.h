/* The questions that need no model: each is a few words to know it by, and where its answer is found. */
#pragma once

#include "agent/toolbox/toolbox.h"
#include "report/summary/report_data.h"

/* Whether it tells us to act, as opposed to asking whether or how. */
bool question_is_order(const char *question);
/* False if it is about nothing that they know; `out` then gets an overview. `story` is NULL unless it is
 * about a run. */
bool topics_answer(const char *question, const struct tool_context *bench, const struct report_data *report,
                   struct buf *out);
