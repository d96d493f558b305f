/* Why a replay may have diverged. The evidence does not show which of these mattered. */
#pragma once

#include "run/replay/attempt.h"
#include "run/replay/compared_run.h"

/* Appends sentences, the most likely first. `first` is the first difference, or NULL. */
void likely_causes_find(const struct compared_run *recorded, const struct replay_attempt *attempt,
                        const struct difference_fields *first, strings *causes);
/* Appends a sentence for each --with file that the replay did not use. */
void likely_causes_find_unused_fixes(const struct replay_attempt *attempt, strings *notes);
/* Whether --with or --env gave the replay something that the recorded run did not have. */
bool likely_causes_include_user(const struct replay_attempt *attempt);
