/* Judges claims against evidence in one pass. It reads nothing but the events that it is given. */
#pragma once

#include "judge/claims/claim.h"
#include "judge/model/model.h"

struct tally {
    size_t passed, failed, unknown;
};

struct judge;

/* Borrows the claims, to which more may be added until judge_decide(), except ones about output. */
struct judge *judge_new(const claims *list, struct sink *next);
/* Takes the evidence, and passes it on to `next` unless that is NULL. */
struct sink *judge_sink(struct judge *judge);
/* Puts a verdict for each claim in the model, and passes them on. If there are no claims, the model keeps the
 * verdicts that came with the evidence.
 */
int judge_decide(struct judge *judge);
/* Makes the model keep whole stacks, for a flame graph. */
void judge_keep_stacks(struct judge *judge);
const struct model *judge_model(const struct judge *judge);
void judge_free(struct judge *judge);
DEFINE_CLEANUP(judge)

struct tally tally_verdicts(const events *verdicts);
