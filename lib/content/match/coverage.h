/* The parts of an original that were found. */
#pragma once

#include "content/match/anchors.h"

typedef spans coverage;

void coverage_add(coverage *found, struct span span);
/* Returns how many bytes were found. It also sorts and merges the spans. */
uint64_t coverage_total(coverage *found);
/* Returns how many bytes of `span` were found. Call coverage_total() first. */
uint64_t coverage_within(const coverage *found, struct span span);
