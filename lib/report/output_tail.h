/* A sink that keeps the last lines of the command's output, and passes all events on. */
#pragma once

#include "judge/model/lines.h"

#define TAIL_LINES 100

struct output_tail {
    struct sink sink, *next;
    struct lines lines;
    char *kept[TAIL_LINES]; /* a ring: line i is at i % TAIL_LINES */
    size_t count;           /* of all lines so far, except empty ones */
};

void output_tail_init(struct output_tail *tail, struct sink *next);
void output_tail_cleanup(struct output_tail *tail);
