/* Claims about what the command printed: says, never-says and if-says. A reason never quotes the output; the
 * cited event does. */
#include "judge/claims/kinds.h"

#include "judge/claims/decide.h"

/* The characters of an expression that can match nothing but ordinary words. */
#define PLAIN_WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ |^$()?:"

/* ks-redact does not take out ordinary words, and it records the expressions that it found not to match. Any
 * other expression might have matched what it took out. */
static bool may_have_matched_secret(const struct finding *finding, const struct claim *claim)
{
    bool plain = !claim->word[strspn(claim->word, PLAIN_WORD_CHARACTERS)];

    return finding->model->redacted && regex_result(claim->regex)->saw_redaction && !plain &&
           !strings_contain(&finding->model->unmatched, claim->word);
}

/* Concludes `if_said`, `if_not` or UNKNOWN, and returns whether the output matched. */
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
    if (!said && finding->result == RESULT_PASS && !model_has_gap(finding->model, ASPECT_OUTPUT)) {
        add_reason(finding, ", so nothing was claimed");
        return;
    }

    AUTO(finding) struct finding inner = {
        .model = finding->model,
        .anchor = finding->anchor,
        .trust = finding->trust,
        .passes = finding->passes,
        .work = finding->work,
        .disclosed = finding->disclosed,
    };
    decide_claim(&inner, claim->inner);

    /* If it is not known whether it was said, only an inner claim that holds decides: it is no lie either
     * way. */
    if (!said && inner.result != RESULT_PASS)
        return;

    const char *preamble = "";
    if (said)
        preamble = inner.result == RESULT_PASS ? "it said so, and " : "it said so; in fact ";
    conclude(finding, inner.result, "%s%s", preamble, buf_text(&inner.reason));
    finding->witnessed = true; /* the inner claim has been held to its own requirements */
    finding->unseen = inner.unseen;
    advise(finding, "%s", buf_text(&inner.advice));
    buf_add(&finding->evidence, inner.evidence.data, inner.evidence.size);
}
