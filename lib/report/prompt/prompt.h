/* Turns judged evidence into a prompt that tells a coding agent what to revise. */
#pragma once

#include "base/units.h"
#include "judge/model/model.h"
#include "report/output_tail.h"

#define PROMPT_MINIMUM 512
#define PROMPT_DEFAULT_LIMIT (8 * KIB)

/* Replaces what is in `out` with at most `limit` bytes. That must be at least PROMPT_MINIMUM. `tail` is
 * not needed if the model has an agent's final message. */
void prompt_write(struct buf *out, const struct model *model, struct output_tail *tail, size_t limit);
