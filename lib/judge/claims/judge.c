#include "judge/claims/judge.h"

#include "judge/claims/finding.h"
#include "judge/claims/trust.h"

struct judge {
    struct sink sink, *next;
    const claims *list;
    struct model *model;
    struct lines lines;
    VEC(struct regex *) searches;
    struct trust *trust;
};

static void search_line(void *context, const struct line *line)
{
    vec_each(regex, &((struct judge *)context)->searches)
        regex_offer(*regex, line);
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

int judge_decide(struct judge *judge)
{
    static const char *const results[] = {
        [RESULT_PASS] = "pass", [RESULT_FAIL] = "fail", [RESULT_UNKNOWN] = "unknown"};
    const struct model *model = judge->model;
    if (!judge->list->count)
        return 0;
    lines_finish(&judge->lines);
    if (judge->trust)
        trust_finish(judge->trust, judge->model);
    /* Verdicts have the evidence's time, not the present, so that judging again gives the same bytes. */
    if (sink_emit(&judge->sink, &(struct event){.type = EVENT_JUDGEMENT,
                                                .time = model->latest,
                                                .judgement = {.claims = claims_count(judge->list)}}) < 0)
        return -1;
    vec_each(claim, judge->list) {
        if ((*claim)->kind->declaration)
            continue;
        AUTO(finding) struct finding finding = {
            .model = model, .anchor = anchor_of(model), .trust = judge->trust};
        finding_judge(&finding, *claim);
        struct event verdict = {
            .type = EVENT_VERDICT,
            .time = model->latest,
            .verdict = {.claim = (*claim)->text,
                        .result = results[finding.result],
                        .reason = buf_text(&finding.reason),
                        .evidence = buf_bytes(&finding.evidence),
                        .advice = finding.result == RESULT_PASS ? "" : buf_text(&finding.advice)}};
        if (sink_emit(&judge->sink, &verdict) < 0)
            return -1;
    }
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
        const char *result = (*verdict)->verdict.result;
        ++*(result_of(result) == RESULT_PASS   ? &tally.passed
            : result_of(result) == RESULT_FAIL ? &tally.failed
                                               : &tally.unknown);
    }
    return tally;
}
