/*
 * Puts recorded text into a prompt as a Markdown code fence that marks it as untrusted. Every line inside is
 * escaped and begins with a label, so that no recorded text can close the fence.
 */
#pragma once

#include "base/buf.h"

#define FENCE_OPEN "```untrusted\n"
#define FENCE_CLOSE "```\n"

/* Appends one line, with at most `limit` bytes of the text. */
void fence_line(struct buf *out, const char *label, struct bytes text, size_t limit);
/* Appends a whole fence with the lines of `text`. */
void fence_text(struct buf *out, const char *label, struct bytes text, size_t line_limit);
