/* Evidence as a prompt for a coding agent. */
#pragma once

#include "judge/model/lines.h"
#include "judge/model/model.h"

#define PROMPT_MINIMUM 512
#define TAIL_LINES 100

/* Keeps the end of the command's output as the evidence goes by. */
struct output_tail {
    struct sink sink, *next;
    struct lines lines;
    char *kept[TAIL_LINES];
    size_t count;
};

void output_tail_init(struct output_tail *tail, struct sink *next);
void output_tail_cleanup(struct output_tail *tail);

/* Writes at most `limit` bytes, which must be at least PROMPT_MINIMUM. */
void prompt_write(struct buf *out, const struct model *model, struct output_tail *tail, size_t limit);
