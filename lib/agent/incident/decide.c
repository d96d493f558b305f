/* Which action, if any. A model may choose among the candidates; it cannot add one, or get past the policy.
 */
#include "agent/incident/incident.h"

#include "base/error.h"
#include "base/host.h"
#include "signal/engine/signal_text.h"

#define TASK \
    "You are the first responder on a Linux host. Find the cause of the signal with the tools. Call " \
    "propose_action once, with " \
    "the least risky action that simulate predicts will help, or with none. Then explain the cause."

static int find_precedent(const struct incident *incident, const struct action *action,
                          struct precedent *precedent)
{
    const struct station *station = incident->station;
    struct occasion occasion = incident_occasion(incident);
    *precedent = (struct precedent){0};
    return !station->journal || incident->origin != ORIGIN_HERE
               ? 0
               : journal_precedent(station->journal, action, &occasion,
                                   time_between(station->policy.rate_period, host_now()),
                                   time_between(station->policy.cooldown, host_now()), precedent);
}

static int review(const struct incident *incident, struct candidate *candidate)
{
    AUTO(plan) struct plan plan = {0};
    AUTO(buf) struct buf words = {0};
    struct precedent precedent;
    if (guard_action(&incident->station->policy, candidate->action) < 0 ||
        find_precedent(incident, candidate->action, &precedent) < 0)
        return -1;
    /* One failure leaves two thirds of the confidence, and two leave half. */
    candidate->confidence =
        (unsigned)(candidate->confidence * (precedent.helped + 2) / (precedent.tried + 2));
    if (incident->origin != ORIGIN_HERE)
        return candidate->action->traits & TRAIT_NEEDS_HOST
                   ? fail("only the live host could tell whether it applies")
                   : 0;
    if (incident_plan(incident, candidate->action, &plan, &words) < 0)
        return -1;
    candidate->words = buf_take(&words);
    return 0;
}

void incident_review(struct incident *incident)
{
    vec_each(candidate, &incident->diagnosis->candidates)
        if (!candidate->obstacle && review(incident, candidate) < 0)
            candidate->obstacle = xstrdup(error_message());
}

/* Returns who has decided, and in `remark` why that is not the model. */
static const char *consult(struct incident *incident, struct proposal *proposal, struct buf *remark)
{
    struct station *station = incident->station;
    struct tool_context bench = {.reply_limit = TOOL_REPLY_LIMIT,
                                 .database = station->journal,
                                 .scene = &station->scene,
                                 .diagnoses = &(diagnoses){.at = &incident->diagnosis, .count = 1},
                                 .proposal = proposal};
    AUTO(buf) struct buf facts = {0};
    AUTO(buf) struct buf unfounded = {0};
    AUTO(reply) struct reply reply = {0};
    signal_text(&facts, incident->diagnosis->signal);
    if (chat_ask(station->chat, TASK, "What is the cause, and what should be done?", buf_bytes(&facts),
                 &bench, false, &reply) < 0) {
        buf_printf(remark, "%s; the rules take over", error_message());
        *proposal = (struct proposal){0};
        return "rules";
    }
    buf_puts(&unfounded, "these figures are not in the evidence: ");
    size_t plain = unfounded.size;
    reply_unfounded_figures(&reply, &unfounded);
    buf_char(&unfounded, '\0');
    if (reply.text.size)
        incident_emit(incident,
                      (struct phase_fields){
                          .phase = "explain",
                          .summary = buf_text(&reply.text),
                          .evidence = {unfounded.data, unfounded.size > plain + 1 ? unfounded.size : 0},
                          .model = chat_name(station->chat)});
    if (!proposal->made)
        buf_printf(remark, "%s made no valid proposal; the rules take over", chat_name(station->chat));
    return proposal->made ? chat_name(station->chat) : "rules";
}

/* The most promising among the least risky that are good enough. */
static struct candidate *choose(const struct incident *incident, const struct proposal *proposal)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    struct candidate *best = NULL;
    int64_t threshold = incident->station->policy.confidence;
    vec_each(candidate, &diagnosis->candidates) {
        if (best && best->confidence >= threshold && candidate->action->traits & TRAIT_FINAL &&
            !(best->action->traits & TRAIT_FINAL))
            continue;
        if (candidate->obstacle || candidate->chosen ||
            (proposal->made && candidate->action != proposal->action))
            continue;
        if (best && best->confidence >= threshold && candidate->action->risk > best->action->risk)
            break;
        best = !best || candidate->confidence > best->confidence ? candidate : best;
    }
    if (best && best->confidence >= threshold)
        return best;
    if (best)
        error_set(0, "the confidence in %s is %u%%, below the threshold of %d%%", best->action->name,
                  best->confidence, (int)threshold);
    else
        error_set(0, "%s",
                  proposal->made && !proposal->action ? "it is better left alone"
                  : diagnosis->candidates.count       ? "no action is left that may be taken"
                  : !diagnosis->trouble               ? "no action of the catalogue cures this"
                  : !diagnosis->offenders.count       ? "the culprit has stopped, or is not known"
                                                      : "there is no harm to speak of");
    return NULL;
}

static int check_pace(const struct incident *incident, const struct candidate *candidate)
{
    const struct policy *policy = &incident->station->policy;
    struct precedent precedent;
    if (find_precedent(incident, candidate->action, &precedent) < 0)
        return -1;
    if (precedent.cooling)
        return fail("%s was acted on within the cooldown of %s", incident->diagnosis->signal->signal.culprit,
                    show_duration(policy->cooldown).text);
    return precedent.recent >= (uint64_t)policy->rate
               ? fail("the limit of %lld actions in %s is reached", (long long)policy->rate,
                      show_duration(policy->rate_period).text)
               : 0;
}

struct candidate *incident_decide(struct incident *incident, bool first)
{
    const struct station *station = incident->station;
    const struct diagnosis *diagnosis = incident->diagnosis;
    struct proposal proposal = first ? station->wish : (struct proposal){0};
    AUTO(buf) struct buf remark = {0};
    const char *model =
        first && station->chat && !incident->cleared ? consult(incident, &proposal, &remark) : "rules";
    struct candidate *chosen = choose(incident, &proposal);
    if (station->wish.made && (station->wish.culprit != diagnosis->focus.culprit ||
                               station->wish.started != diagnosis->focus.started))
        error_set(0, "this is not the process that was to be dealt with"), chosen = NULL;
    else if (incident->cleared)
        error_set(0, "the signal has cleared"), chosen = NULL;
    else if (chosen && check_pace(incident, chosen) < 0)
        chosen = NULL;
    AUTO_FREE char *summary =
        !chosen ? xstrdup(error_message())
                : xprintf("%s, with a confidence of %u%%",
                          chosen->words ?: "the least risky action that should help", chosen->confidence);
    if (chosen)
        chosen->chosen = true;
    if (remark.size)
        buf_char(&remark, '\0');
    incident_emit(incident, (struct phase_fields){.phase = "decide",
                                                  .summary = summary,
                                                  .evidence = buf_bytes(&remark),
                                                  .action = chosen ? chosen->action->name : "none",
                                                  .confidence = chosen ? chosen->confidence : 0,
                                                  .model = model});
    error_set(0, "%s", summary);
    return chosen;
}
