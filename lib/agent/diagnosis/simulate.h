/* Predicts what each action would make of the harm, from the diagnosis and the catalogue alone. */
#pragma once

#include "agent/diagnosis/diagnosis.h"

/* Fills in diagnosis->candidates, the least risky first. Call it once, after diagnosis_conclude(). */
void diagnosis_simulate(struct diagnosis *diagnosis);
