/* The lines that processes print. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Returns NULL if the pattern does not compile. */
struct line_matcher *line_matcher_new(const char *pattern);
void line_matcher_free(struct line_matcher *matcher);

/* Takes the last lines of a process that has ended, although they have no newline. */
void report_unfinished_lines(struct tracker *tracker, const struct call *call, struct process_prints *prints);
