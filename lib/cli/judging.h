/* What the tools that judge share: printing verdicts, and the exit code that they make. */
#pragma once

#include "cli/tool.h"
#include "judge/claims/judge.h"
#include "judge/claims/load.h"

#define VERDICT_FORMATS "junit tap"

/* Prints the model's verdicts in the format asked for. An output of events already has them. */
int judging_print(struct output *output, const struct output_options *options, const struct model *model);
/* Prints a prompt or a report: as it is, or as one event of `type`. */
int judging_tell(struct output *output, enum event_type type, const struct model *model, struct bytes text);
/* Says on standard error why the command was killed and, if it `failed`, what a jail denied it. */
void judging_report_restraints(const struct model *model, bool failed);
enum exit_code judging_exit_code(const struct model *model);
