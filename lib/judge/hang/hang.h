/* Explains a hang from the latest snapshot of threads in the evidence. The lines are not escaped. */
#pragma once

#include "judge/model/model.h"

/* Appends a headline that names the cause, and then the wait chain that leads to it, with further lines
 * indented. Appends nothing if the evidence has no snapshot. */
void hang_explain(strings *lines, const struct model *model);
/* Appends every thread of the snapshot, each followed by its stack, indented. */
void hang_describe_threads(strings *lines, const struct model *model);
