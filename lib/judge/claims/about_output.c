/* Claims about what the command printed. A reason never quotes it: the cited event does. */
#include "judge/claims/kinds.h"

#include "judge/claims/decide.h"

/* Ordinary words are not what ks-redact takes out; anything else in an expression might be aimed at that. */
static bool may_have_matched_secret(const struct finding *finding, const struct claim *claim)
{
    bool plain =
        !claim->word[strspn(claim->word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ |^$()?:")];
    return finding->model->redacted && regex_result(claim->regex)->saw_redaction && !plain &&
           !strings_contain(&finding->model->unmatched, claim->word);
}

static bool judge_match(struct finding *finding, const struct claim *claim, enum result if_said,
                        enum result if_not)
{
    const struct regex_result *search = regex_result(claim->regex);
    if (search->match) {
        conclude(finding, if_said, "a line of the output matches");
        cite_witness(finding, search->match);
    } else if (may_have_matched_secret(finding, claim)) {
        conclude(finding, RESULT_UNKNOWN, "it might have matched a part of the output that was redacted");
        advise(finding, "judge the bundle as it was before ks-redact");
    } else if (search->gave_up) {
        conclude(finding, RESULT_UNKNOWN,
                 "the expression is too costly to match against some line, or the line is too long for it");
        advise(finding, "simplify it: nested repetition is the usual cause");
    } else {
        conclude(finding, if_not, "the output never matches");
    }
    return search->match;
}

void judge_says(struct finding *finding, const struct claim *claim)
{
    judge_match(finding, claim, RESULT_PASS, RESULT_FAIL);
    if (finding->result == RESULT_FAIL)
        advise(finding, "print it once the work has really been done");
}

void judge_never_says(struct finding *finding, const struct claim *claim)
{
    if (judge_match(finding, claim, RESULT_FAIL, RESULT_PASS))
        advise(finding, "fix what causes that message; do not just silence it");
}

void judge_if_says(struct finding *finding, const struct claim *claim)
{
    bool said = judge_match(finding, claim, RESULT_PASS, RESULT_PASS);
    AUTO_FREE char *gap = model_gap(finding->model, ASPECT_OUTPUT).reason;
    AUTO(finding) struct finding inner = {
        .model = finding->model, .anchor = finding->anchor, .trust = finding->trust};
    if (!said && !gap && finding->result == RESULT_PASS) {
        add_reason(finding, ", so nothing was claimed");
        return;
    }
    decide_claim(&inner, claim->inner);
    /* Whether or not it was said, a claim that holds is no lie. */
    if (!said && inner.result != RESULT_PASS)
        return;
    conclude(finding, inner.result, "%s%s",
             !said                         ? ""
             : inner.result == RESULT_PASS ? "it said so, and "
                                           : "it said so; in fact ",
             buf_text(&inner.reason));
    finding->witnessed = true; /* the inner claim has been held to its own requirements */
    advise(finding, "%s", buf_text(&inner.advice));
    buf_add(&finding->evidence, inner.evidence.data, inner.evidence.size);
}
