/*
 * The one place where verdicts fail closed.
 *
 * A finding starts as UNKNOWN, and the claim's judging function proposes a result from what the model holds.
 * That function need not think about what the recording missed. A proposed PASS or FAIL stands only if:
 *
 *   - the bundle has not been altered;
 *   - the aspects that kinds.c requires for that result have no gap, and nothing was skipped, unless kinds.c
 *     accepts a witness for it and the function has cited one; and
 *   - the aspects in the finding's `needs_complete` and `needs_undropped` have no gap of the kind meant.
 *
 * So a judging function can add to the requirement in kinds.c, and can never take from it.
 *
 * If there are trusted daemons (see trust.c), a claim that has not passed may then be judged a second time,
 * on a model without their activity.
 */
#include "judge/claims/decide.h"

#include "judge/claims/trust.h"
#include "judge/work/work.h"

static unsigned required_aspects(const struct requirement *requirement)
{
    if (requirement->complete || requirement->scans_only)
        return requirement->complete;
    return ASPECT_ALL;
}

static const struct requirement *requirement_of(const struct finding *finding, const struct claim_kind *kind)
{
    return finding->result == RESULT_FAIL ? &kind->fail : &kind->pass;
}

static bool has_accepted_witness(const struct finding *finding, const struct claim_kind *kind)
{
    return finding->witnessed && requirement_of(finding, kind)->or_witness;
}

/* The aspects that the proposed result needs in full. */
static unsigned needed_aspects(const struct finding *finding, const struct claim_kind *kind)
{
    /* An UNKNOWN is better explained by a gap that would have prevented a PASS anyway. */
    if (finding->result == RESULT_UNKNOWN)
        return finding->needs_complete | kind->pass.complete;

    if (has_accepted_witness(finding, kind))
        return finding->needs_complete;
    return finding->needs_complete | required_aspects(requirement_of(finding, kind));
}

/* Returns the first reason why the proposed result cannot stand. */
static struct gap find_gap(const struct finding *finding, const struct claim_kind *kind)
{
    const struct model *model = finding->model;
    if (model->altered)
        return (struct gap){.reason = xstrdup("the bundle is not as it was written"),
                            .remedy = "get a whole copy, or record again"};

    /* A claim that can be judged at a stop is about that moment, and not about what survivors do later. */
    unsigned needed = needed_aspects(finding, kind);
    bool until_message = kind->at_stop && model->project.said;
    struct gap gap = until_message ? model_gap_ignoring_survivors(model, needed) : model_gap(model, needed);
    if (gap.reason)
        return gap;

    gap = model_gap_ignoring_blind_spots(model, finding->needs_undropped);
    if (gap.reason)
        return gap;

    if (finding->skipped.size && finding->result != RESULT_UNKNOWN && !has_accepted_witness(finding, kind))
        return (struct gap){.reason = xmemdup(finding->skipped.data, finding->skipped.size),
                            .remedy = "",
                            .event = finding->skipped_event};
    return (struct gap){0};
}

static void judge_on_model(struct finding *finding, const struct claim *claim)
{
    conclude(finding, RESULT_UNKNOWN, "the evidence does not decide it");
    claim->kind->judge(finding, claim);

    struct gap gap = find_gap(finding, claim->kind);
    if (gap.reason) {
        clear_citations(finding);
        conclude(finding, RESULT_UNKNOWN, "%s", gap.reason);
        advise(finding, "%s", gap.remedy);
        cite(finding, gap.event);
        finding->unseen = true;
        free(gap.reason);
    }

    unsigned needed = needed_aspects(finding, claim->kind);
    vec_each(delegation, &finding->model->delegations)
        if (delegation->excused_by && delegation->affects & needed)
            note_trusts_lines(finding, delegation->excused_by);
}

/* Replaces an UNKNOWN, or the FAIL of a prohibition, if the claim passes without the trusted daemons. */
static void judge_without_daemons(struct finding *finding, const struct claim *claim)
{
    const struct model *model = finding->trust ? trust_model_without_daemons(finding->trust) : NULL;
    if (!model || finding->result == RESULT_PASS)
        return;
    if (finding->result == RESULT_FAIL && !claim->kind->is_prohibition)
        return;

    AUTO(project_work) struct project_work *work = NULL;
    struct finding second = {
        .model = model,
        .anchor = finding->anchor,
        .passes = finding->passes,
        .work = &work,
        .disclosed = finding->disclosed,
    };
    note_trusts_lines(&second, trust_lines_used(finding->trust));
    judge_on_model(&second, claim);

    if (second.result == RESULT_PASS) {
        second.work = finding->work;
        finding_cleanup(finding);
        *finding = second;
    } else {
        finding_cleanup(&second);
    }
}

void decide_claim(struct finding *finding, const struct claim *claim)
{
    if (finding->model->run_count > 1) {
        conclude(finding, RESULT_UNKNOWN, "the evidence holds %zu runs", finding->model->run_count);
        advise(finding, "judge one run at a time");
        return;
    }

    judge_on_model(finding, claim);
    judge_without_daemons(finding, claim);
    if (finding->result != RESULT_UNKNOWN && finding->trusted.size)
        add_reason(finding, "; this rests on: %s", finding->trusted.data);
}
