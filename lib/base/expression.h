/* Regular expressions (PCRE2) that are part of the source, as opposed to those that users give. */
#pragma once

#include "base/buf.h"

/*
 * Whether `expression` matches somewhere in `text`. It must be a string constant, because it is compiled once
 * and then found again by its address. NULL matches nothing. Only one thread may use these at a time.
 */
bool expression_matches(const char *expression, struct bytes text);
/* What the group of this name matched in the latest successful match. `data` is NULL if it took no part. */
struct bytes expression_group(const char *name);

static inline bool expression_matches_text(const char *expression, const char *text)
{
    return expression_matches(expression, bytes_of(text));
}
