/* What the tools that judge share: printing verdicts, and the exit code that they make. */
#pragma once

#include "cli/tool.h"
#include "judge/claims/judge.h"
#include "judge/claims/load.h"

#define VERDICT_FORMATS "junit tap"

/* Prints the model's verdicts in the format asked for. An output of events already has them. */
int judging_print(struct output *output, const struct output_options *options, const struct model *model);
/* Prints a prompt or a report: as it is to a text output, and otherwise as one event of `type`. */
int judging_print_document(struct output *output, enum event_type type, const struct model *model,
                           struct bytes text);
/*
 * Prints the claim for which the command was killed, if any. If it `failed`, also prints what a jail denied.
 */
void judging_report_restraints(const struct model *model, bool failed);
/* Prints the wait chain of the run's last snapshot, if it has one. */
void judging_report_hang(const struct model *model);
enum exit_code judging_exit_code(const struct model *model);

/* Where a tool that both records and judges writes. Either may be NULL. */
struct run_outputs {
    struct output *evidence, *report;
};

/* `bundle` is the argument of -o. Without it, the evidence goes to standard output unless that is for
 * verdicts. */
int run_outputs_open(struct run_outputs *outputs, const char *bundle, const struct output_options *verdicts,
                     bool judged);
/* The verdicts are printed even if the evidence cannot be written. */
int run_outputs_finish(struct run_outputs *outputs, const struct output_options *verdicts,
                       const struct model *model);
void run_outputs_cleanup(struct run_outputs *outputs);
