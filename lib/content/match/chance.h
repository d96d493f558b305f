/* Tells a match from what a decompressor can make of random bytes by chance. chance.c explains how. */
#pragma once

#include "content/match/coverage.h"

/* Whether a decompressor that is fed random bytes may produce `match`. */
bool may_be_chance(struct bytes match);
/* Whether that holds for all that was `found` of the original. It also sorts and merges the spans. */
bool may_all_be_chance(struct original *original, coverage *found);
