/* Puts back the values that an action changed. */
#pragma once

#include "agent/remedy/knobs.h"

/* Restores each old value, except one that somebody else has changed since. Threads that started at or after
 * `action_time` (in clock ticks since boot) and inherited a new value get the old one too. Appends what it
 * did to `summary`, and fails if any value could not be written. */
int adjustments_restore(const adjustments *list, uint64_t action_time, struct buf *summary);
