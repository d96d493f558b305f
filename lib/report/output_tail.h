/* A sink that keeps the last lines of the command's output, and passes all events on. */
#pragma once

#include "report/output_log.h"

#define TAIL_LINES 100

struct output_tail {
    struct sink sink, *next;
    const struct model *model;
    struct output_log log;
    struct lines lines;
    char *kept[TAIL_LINES]; /* a ring: line i is at i % TAIL_LINES */
    size_t count;           /* of all lines so far, except empty ones */
};

/* `next` must lead to `model`. */
void output_tail_init(struct output_tail *tail, const struct model *model, struct sink *next);
void output_tail_cleanup(struct output_tail *tail);

/* The start of a line without terminal sequences, which the caller frees; NULL if that leaves nothing. */
char *output_line_text(const struct line *line);
