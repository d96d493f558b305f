/* Shows the contents of files, and `patch` events, so that they stay text. */
#pragma once

#include "evidence/stream/event.h"

/* Like text_escape(), but tabs and newlines are kept, since they are the layout of a file. */
void escape_contents(struct buf *out, struct bytes text);

enum patch_style {
    PATCH_PLAIN,
    PATCH_COLOURED,
    PATCH_HTML, /* an element for each line */
};

/* Appends the lines of a patch, each after `indent`, and a line on what it lacks. */
void patch_text(struct buf *out, const struct patch_fields *patch, const char *indent,
                enum patch_style style);
