/* Turns what a claim's judging function proposes into a verdict. */
#pragma once

#include "judge/claims/finding.h"

/* Judges the claim, and makes the result UNKNOWN if the evidence that it needs is missing. */
void decide_claim(struct finding *finding, const struct claim *claim);
