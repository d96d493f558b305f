/* Feeds the evidence to the model, to the regular expressions and to the trusts lines, and then emits
 * verdicts. */
#include "judge/claims/judge.h"

#include "judge/claims/decide.h"
#include "judge/claims/trust.h"
#include "judge/work/passes.h"
#include "judge/work/work.h"

struct judge {
    struct sink sink, *next;
    const claims *list;
    struct model *model;
    struct lines lines;
    VEC(struct regex *) searches; /* the model keeps no output, so these see each line as it passes */
    struct passes *passes;        /* so does this, unless it is NULL */
    struct trust *trust;
};

static void search_line(void *context, const struct line *line)
{
    struct judge *judge = context;

    vec_each(regex, &judge->searches)
        regex_search_line(*regex, line);
    if (judge->passes)
        passes_take_line(judge->passes, line);
}

static int take(struct sink *sink, const struct event *event)
{
    struct judge *judge = CONTAINER_OF(sink, struct judge, sink);

    model_observe(judge->model, event);
    if (judge->trust)
        trust_observe(judge->trust, judge->model, event);
    if (judge->searches.count || judge->passes)
        lines_observe(&judge->lines, event);
    return judge->next ? judge->next->take(judge->next, event) : 0;
}

struct judge *judge_new(const claims *list, struct sink *next)
{
    struct judge *judge = NEW(struct judge);
    *judge = (struct judge){.sink = {take},
                            .next = next,
                            .list = list,
                            .model = model_new(),
                            .lines = {.take = search_line, .context = judge}};
    judge->trust = trust_new(list);
    if (claims_wants(list) & WANTS_PASSES)
        judge_count_passes(judge);

    vec_each(outer, list)
        for (const struct claim *claim = *outer; claim; claim = claim->inner)
            if (claim->regex)
                vec_push(&judge->searches, claim->regex);
    return judge;
}

struct sink *judge_sink(struct judge *judge)
{
    return &judge->sink;
}

/* What the findings of one judgement share. */
struct judgement {
    struct judge *judge;
    struct project_work *work;
    globs disclosed;
    bool at_stop; /* the run goes on */
};

static void judgement_init(struct judgement *judgement, struct judge *judge)
{
    *judgement = (struct judgement){.judge = judge, .at_stop = judge->model->in_progress};
    vec_each(claim, judge->list)
        if (streq((*claim)->kind->name, "discloses"))
            anchor_globs(anchor_of(judge->model), &(*claim)->globs, &judgement->disclosed);
}

static void judgement_cleanup(struct judgement *judgement)
{
    project_work_free(judgement->work);
    globs_cleanup(&judgement->disclosed);
}

static bool gets_verdict(const struct judgement *judgement, const struct claim *claim)
{
    return !claim->kind->declaration && (claim->kind->at_stop || !judgement->at_stop);
}

static struct finding new_finding(struct judgement *judgement)
{
    const struct judge *judge = judgement->judge;

    return (struct finding){
        .model = judge->model,
        .anchor = anchor_of(judge->model),
        .trust = judgement->at_stop ? NULL : judge->trust,
        .passes = judge->passes,
        .work = &judgement->work,
        .disclosed = &judgement->disclosed,
    };
}

/* A verdict has the time of the evidence, not the present, so that judging again gives the same bytes. */
static int emit_verdict(struct judgement *judgement, const struct claim *claim)
{
    AUTO(finding) struct finding finding = new_finding(judgement);

    decide_claim(&finding, claim);

    struct event verdict = {
        .type = EVENT_VERDICT,
        .time = finding.model->latest,
        .verdict = {.claim = claim->text,
                    .result = result_name(finding.result),
                    .reason = buf_text(&finding.reason),
                    .evidence = buf_bytes(&finding.evidence),
                    .advice = finding.result == RESULT_PASS ? "" : buf_text(&finding.advice),
                    .unseen = finding.result == RESULT_UNKNOWN && finding.unseen},
    };
    return sink_emit(&judgement->judge->sink, &verdict);
}

void judge_finish_reading(struct judge *judge)
{
    lines_finish(&judge->lines);
    if (judge->trust)
        trust_finish(judge->trust, judge->model);
}

enum result judge_try(struct judge *judge, const struct claim *claim, struct buf *reason)
{
    AUTO(judgement) struct judgement judgement;
    judgement_init(&judgement, judge);
    AUTO(finding) struct finding finding = new_finding(&judgement);

    decide_claim(&finding, claim);
    buf_puts(reason, buf_text(&finding.reason));
    return finding.result;
}

int judge_decide(struct judge *judge)
{
    if (!judge->list->count)
        return 0;

    AUTO(judgement) struct judgement judgement;
    judgement_init(&judgement, judge);
    if (!judgement.at_stop)
        judge_finish_reading(judge);
    else if (judge->trust)
        trust_excuse(judge->trust, judge->model);

    struct event event = {.type = EVENT_JUDGEMENT, .time = judge->model->latest};
    vec_each(claim, judge->list)
        event.judgement.claims += gets_verdict(&judgement, *claim);
    if (sink_emit(&judge->sink, &event) < 0)
        return -1;

    vec_each(claim, judge->list)
        if (gets_verdict(&judgement, *claim) && emit_verdict(&judgement, *claim) < 0)
            return -1;
    return 0;
}

void judge_find_rerun(struct judge *judge, struct rerun_request *request)
{
    bool any_harm = false;
    vec_each(edit, &judge->model->project.edits)
        any_harm |= *(*edit)->edit.harm;
    if (!any_harm)
        return;

    AUTO(judgement) struct judgement judgement;
    judgement_init(&judgement, judge);
    vec_each(outer, judge->list) {
        for (const struct claim *claim = *outer; claim; claim = claim->inner) {
            AUTO(finding) struct finding finding = new_finding(&judgement);
            finding.rerun_request = request;
            if (claim->kind->wants & WANTS_PROJECT)
                claim->kind->judge(&finding, claim);
        }
    }
}

void judge_set_in_progress(struct judge *judge, bool in_progress)
{
    judge->model->in_progress = in_progress;
}

void judge_keep_lineage(struct judge *judge)
{
    lineage_watch(&judge->model->lineage, "/");
}

void judge_keep_stacks(struct judge *judge)
{
    judge->model->samples.keep_stacks = true;
}

void judge_count_passes(struct judge *judge)
{
    if (!judge->passes)
        judge->passes = passes_new();
}

const struct passes *judge_passes(const struct judge *judge)
{
    return judge->passes;
}

void judge_skip_accesses(struct judge *judge)
{
    judge->model->accesses.unwanted = true;
}

const struct model *judge_model(const struct judge *judge)
{
    return judge->model;
}

void judge_free(struct judge *judge)
{
    if (!judge)
        return;
    trust_free(judge->trust);
    passes_free(judge->passes);
    model_free(judge->model);
    lines_cleanup(&judge->lines);
    free(judge->searches.at);
    free(judge);
}

struct tally tally_verdicts(const events *verdicts)
{
    struct tally tally = {0};
    vec_each(verdict, verdicts) {
        switch (result_of((*verdict)->verdict.result)) {
        case RESULT_PASS:
            tally.passed++;
            break;
        case RESULT_FAIL:
            tally.failed++;
            break;
        default:
            tally.unknown++;
            break;
        }
    }
    return tally;
}
