/* Feeds the evidence to the model, to the regular expressions and to the trusts lines, and then emits
 * verdicts. */
#include "judge/claims/judge.h"

#include "judge/claims/decide.h"
#include "judge/claims/trust.h"

struct judge {
    struct sink sink, *next;
    const claims *list;
    struct model *model;
    struct lines lines;
    VEC(struct regex *) searches; /* the model keeps no output, so these see each line as it passes */
    struct trust *trust;
};

static void search_line(void *context, const struct line *line)
{
    vec_each(regex, &((struct judge *)context)->searches)
        regex_search_line(*regex, line);
}

static int take(struct sink *sink, const struct event *event)
{
    struct judge *judge = CONTAINER_OF(sink, struct judge, sink);

    model_observe(judge->model, event);
    if (judge->trust)
        trust_observe(judge->trust, judge->model, event);
    if (judge->searches.count)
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

/* A verdict has the time of the evidence, not the present, so that judging again gives the same bytes. */
static int emit_verdict(struct judge *judge, const struct claim *claim)
{
    const struct model *model = judge->model;
    AUTO(finding) struct finding finding = {
        .model = model, .anchor = anchor_of(model), .trust = judge->trust};

    decide_claim(&finding, claim);

    struct event verdict = {
        .type = EVENT_VERDICT,
        .time = model->latest,
        .verdict = {.claim = claim->text,
                    .result = result_name(finding.result),
                    .reason = buf_text(&finding.reason),
                    .evidence = buf_bytes(&finding.evidence),
                    .advice = finding.result == RESULT_PASS ? "" : buf_text(&finding.advice)},
    };
    return sink_emit(&judge->sink, &verdict);
}

int judge_decide(struct judge *judge)
{
    if (!judge->list->count)
        return 0;

    lines_finish(&judge->lines);
    if (judge->trust)
        trust_finish(judge->trust, judge->model);

    struct event judgement = {
        .type = EVENT_JUDGEMENT,
        .time = judge->model->latest,
        .judgement = {.claims = claims_count(judge->list)},
    };
    if (sink_emit(&judge->sink, &judgement) < 0)
        return -1;

    vec_each(claim, judge->list)
        if (!(*claim)->kind->declaration && emit_verdict(judge, *claim) < 0)
            return -1;
    return 0;
}

void judge_keep_stacks(struct judge *judge)
{
    judge->model->samples.keep_stacks = true;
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
