/* Reduces a Markdown message to its lines of prose. Code blocks, block quotes and struck text are dropped. */
#pragma once

#include "base/buf.h"

/* These control characters stand for markup in a line's text. The message's own are removed first. */
#define CODE_MARK '\001' /* before and after a code span */
#define CELL_MARK '\002' /* after each cell of a table */

enum line_kind {
    LINE_PROSE,
    LINE_HEADING,
    LINE_TABLE_HEAD,
    LINE_TABLE_ROW,
    LINE_GAP, /* something was dropped here, and the line has no text */
};

enum task_box {
    BOX_NONE,
    BOX_OPEN,
    BOX_TICKED,
};

struct prose_line {
    char *text; /* valid UTF-8 */
    enum line_kind kind;
    enum task_box box;
    unsigned level; /* of a heading, from 1 */
    size_t depth;   /* the number of list items that it is in */
    bool continues; /* it is in the same paragraph as the line before */
    bool bold;      /* all of it is */
};

typedef VEC(struct prose_line) prose;

void markdown_lines(struct bytes text, prose *out);
void prose_cleanup(prose *list);
