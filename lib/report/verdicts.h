/* The verdicts of a run, for people and for CI systems. */
#pragma once

#include "judge/claims/judge.h"

void verdicts_text(struct buf *out, const struct model *model, bool colour);
void verdicts_json(struct buf *out, const struct model *model);
void verdicts_tap(struct buf *out, const struct model *model);
void verdicts_junit(struct buf *out, const struct model *model);

/* RESULT_PASS, RESULT_FAIL or RESULT_UNKNOWN. A word from a later release counts as the last. */
enum result verdict_result(const struct event *verdict);
/* "PASS", "FAIL" or "UNKNOWN". */
const char *verdict_label(const struct event *verdict);
/* The sentence of an agent's message that the verdict's claim was made of, or NULL. */
const struct event *verdict_sentence(const struct model *model, const struct event *verdict);
/* Appends, for example, "4 claims: 3 hold, 1 fails". */
void verdicts_summary(struct buf *out, const events *verdicts);
/* The line to show if the command could have tampered with its own evidence, or NULL. */
const char *tamper_warning(const struct model *model);
