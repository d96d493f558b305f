/* Finds what may have made two runs differ. Private to this folder. */
#pragma once

#include "judge/diff/differences.h"
#include "judge/diff/inputs.h"

/* Adds the likely causes, the most likely first, and then a note on what could not be compared. `has_effects`
 * says that the runs did differ in what they did or printed. */
void find_causes(const struct run_inputs *before, const struct run_inputs *after,
                 const struct diff_options *options, bool has_effects, struct diff *diff);
