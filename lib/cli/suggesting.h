/* The main flow of ks-verify --suggest. */
#pragma once

#include "cli/tool.h"
#include "judge/claims/claim.h"

/* Prints the claims that are learnt from the runs in `operands`, and returns the tool's exit code. Of
 * `given`, only the `trusts` lines are used. */
int suggest_from_runs(const strings *operands, const claims *given, const struct output_options *options);
