/* CPU samples as a summary, as folded stacks, and for pprof. The last two need `samples->keep_stacks`. */
#pragma once

#include "judge/model/samples.h"

void profile_summary(struct buf *out, const struct samples *samples);
void profile_folded(struct buf *out, const struct samples *samples);
int profile_pprof(struct buf *out, const struct samples *samples);
