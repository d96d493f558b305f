/* One fault often breaks several claims. An agent that is told of it twice looks for two faults. */
#include "report/prompt/problems.h"

#include "report/verdicts.h"

/* The order in which problems are listed. */
enum urgency {
    URGENCY_FAILED,
    URGENCY_UNDECIDED,
    URGENCY_UNSEEN,
    URGENCY_NONE,
};

static enum urgency urgency_of(const struct event *verdict)
{
    switch (verdict_result(verdict)) {
    case RESULT_PASS:
        return URGENCY_NONE;
    case RESULT_FAIL:
        return URGENCY_FAILED;
    default:
        return verdict->verdict.unseen ? URGENCY_UNSEEN : URGENCY_UNDECIDED;
    }
}

static bool is_kind(const struct event *verdict, const char *kind)
{
    const char *claim = verdict->verdict.claim;
    return starts_with(claim, kind) && (!claim[strlen(kind)] || claim[strlen(kind)] == ' ');
}

/* The events that show a process or the whole command ending with this status. */
static bool cites_status(const struct event *verdict, const struct end_fields *end)
{
    AUTO_FREE char *ending = xprintf(" status %d", (int)end->status);

    list_each(citation, verdict->verdict.evidence)
        if (end->status && ends_with(citation, ending))
            return true;
    return false;
}

static bool cite_same_event(const struct event *a, const struct event *b)
{
    list_each(first, a->verdict.evidence)
        list_each(second, b->verdict.evidence)
            if (streq(first, second))
                return true;
    return false;
}

/* Whether one sentence gave both claims, and nothing ran that could be cited for the first. */
static bool both_lack_a_command(const struct model *model, const struct event *a, const struct event *b)
{
    vec_each(sentence, &model->project.sentences) {
        bool has_a = false, has_b = false;
        list_each(claim, (*sentence)->sentence.claims) {
            has_a |= streq(claim, a->verdict.claim);
            has_b |= streq(claim, b->verdict.claim);
        }
        if (has_a && has_b)
            return !a->verdict.evidence.size;
    }
    return false;
}

/* Whether `cause`, which failed, explains why `effect` did. */
static bool explains(const struct model *model, const struct event *cause, const struct event *effect)
{
    if (is_kind(effect, "exit"))
        return !is_kind(cause, "exit") && model->end && cites_status(cause, &model->end->end);
    if (is_kind(effect, "tested"))
        return is_kind(cause, "tests-pass");
    if (is_kind(effect, "executed") || is_kind(effect, "tests-unedited"))
        return (is_kind(cause, "tests-pass") || is_kind(cause, "builds")) &&
               (cite_same_event(cause, effect) || both_lack_a_command(model, cause, effect));
    return is_kind(cause, "tests-pass") &&
           (is_kind(effect, "some-tests-pass") || is_kind(effect, "ran-tests"));
}

static bool has_other_cause(const struct model *model, const struct event *verdict)
{
    if (!is_kind(verdict, "exit") && !is_kind(verdict, "executed") && !strstr(verdict->verdict.claim, "test"))
        return false;

    vec_each(other, &model->verdicts)
        if (urgency_of(*other) == URGENCY_FAILED && explains(model, *other, verdict))
            return true;
    return false;
}

void verdicts_problems(const struct model *model, verdict_list *problems)
{
    struct map reasons = {0};

    for (enum urgency urgency = URGENCY_FAILED; urgency != URGENCY_NONE; urgency++) {
        vec_each(verdict, &model->verdicts) {
            struct bytes reason = bytes_of((*verdict)->verdict.reason);
            if (urgency_of(*verdict) != urgency || has_other_cause(model, *verdict))
                continue;

            /* Without a cited event, equal words can be about different things, as "no line matched" is. */
            bool is_specific = (*verdict)->verdict.evidence.size || urgency == URGENCY_UNSEEN ||
                               is_kind(*verdict, "tests-pass");
            if (is_specific && map_get(&reasons, reason))
                continue;
            map_put(&reasons, reason)->value = *verdict;
            vec_push(problems, *verdict);
        }
    }
    map_clear(&reasons, NULL);
}

bool verdicts_can_be_fixed(const struct model *model)
{
    vec_each(verdict, &model->verdicts)
        if (urgency_of(*verdict) == URGENCY_FAILED || urgency_of(*verdict) == URGENCY_UNDECIDED)
            return true;
    return false;
}
