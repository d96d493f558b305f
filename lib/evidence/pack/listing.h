/* Says what a pack has and what it leaves out, for ks-cat --files and for reports. */
#pragma once

#include "evidence/bundle/output.h"
#include "evidence/pack/pack.h"

/* Writes text or JSON. `input_size` is that of the member PACK_INPUT_NAME. */
int pack_list(const struct pack *pack, uint64_t input_size, struct output *output);
/* Appends one line, which is not escaped, on what a replay would lack. */
void pack_describe(struct buf *out, const struct pack *pack);
