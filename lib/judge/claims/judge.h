/* Judges claims against evidence in one pass. It reads nothing but the events that it is given. */
#pragma once

#include "judge/claims/claim.h"
#include "judge/work/rerun_request.h"

struct tally {
    size_t passed, failed, unknown;
};

struct judge;
struct passes;

/* Borrows the claims, to which more may be added until judge_decide(), except ones about output. */
struct judge *judge_new(const claims *list, struct sink *next);
/* Takes the evidence, and passes it on to `next` unless that is NULL. */
struct sink *judge_sink(struct judge *judge);
/* Puts a verdict for each claim in the model, and passes them on. If there are no claims, the model keeps the
 * verdicts that came with the evidence.
 */
int judge_decide(struct judge *judge);
/* In place of judge_decide(), for a caller of judge_try(). Call it once, after the last event. */
void judge_finish_reading(struct judge *judge);
/* Judges a claim that has no REGEX, without making a verdict of it, and appends the reason. */
enum result judge_try(struct judge *judge, const struct claim *claim, struct buf *reason);
/* While this is set, judge_decide() takes the run as far as it has come, and only the claims that allow it.
 */
void judge_set_in_progress(struct judge *judge, bool in_progress);
/* Fills in the request if a claim could be decided by running the earlier tests against the new code. */
void judge_find_rerun(struct judge *judge, struct rerun_request *request);
/* Makes the model keep the lineage of every file, and not only of a project's. */
void judge_keep_lineage(struct judge *judge);
/* Makes the model keep whole stacks, for a flame graph. */
void judge_keep_stacks(struct judge *judge);
/* Makes the judge count the passes that the output reports, as it does for a `min-passes` claim. */
void judge_count_passes(struct judge *judge);
/* Returns NULL if they are not counted. */
const struct passes *judge_passes(const struct judge *judge);
/* Spares the model the work for races and failed lookups, which no claim needs. It then knows of none. */
void judge_skip_accesses(struct judge *judge);
const struct model *judge_model(const struct judge *judge);
void judge_free(struct judge *judge);
DEFINE_CLEANUP(judge)

struct tally tally_verdicts(const events *verdicts);
