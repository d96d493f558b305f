/* What the rest of the evidence adds to a wait chain. */
#pragma once

#include "judge/hang/wait_chain.h"

/* Appends an indented line for each clue. The chain must not be empty. */
void clues_add(strings *lines, const struct model *model, const struct wait_chain *chain);
