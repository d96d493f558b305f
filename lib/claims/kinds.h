/* The judging function of each kind of claim. A new kind is one of these and one entry in kinds.c. */
#pragma once

#include "claims/finding.h"

typedef void judge_function(struct finding *finding, const struct claim *claim);

/* about_copies.c */
judge_function judge_identical, judge_contains, judge_same_metadata;
/* about_writes.c */
judge_function judge_wrote, judge_durable;
bool place_was_written(const struct place *place);
/* about_limits.c */
judge_function judge_untouched, judge_writes_only, judge_changes_only, judge_never_reads;
/* about_commands.c */
judge_function judge_exit, judge_ran, judge_never_runs, judge_max_time;
/* about_output.c */
judge_function judge_says, judge_never_says, judge_if_says;
