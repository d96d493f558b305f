/* The decide phase chooses an action, if any. A language model may choose among the candidates, but it cannot
 * add one or get past the policy. */
#include "agent/incident/phases.h"

#include "base/error.h"
#include "signal/engine/signal_text.h"

#define MODEL_INSTRUCTIONS \
    "You are the first responder on a Linux host. Find the cause of the signal with the tools. " \
    "Call propose_action once, with the least risky action that simulate predicts will help, or with none. " \
    "Then explain the cause."

static void emit_model_explanation(struct incident *incident, struct chat_reply *reply)
{
    AUTO(buf) struct buf figures = {0};
    AUTO(buf) struct buf evidence = {0};
    chat_reply_unfounded_figures(reply, &figures);
    if (figures.size)
        buf_printf(&evidence, "these figures are not in the evidence: %s%c", buf_text(&figures), '\0');

    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_EXPLAIN),
                                                  .summary = buf_text(&reply->text),
                                                  .evidence = buf_bytes(&evidence),
                                                  .model = chat_name(incident->context->chat)});
}

/* Asks the model for a proposal, which it may or may not make, and emits its explanation. */
static int consult_model(struct incident *incident, struct proposal *proposal)
{
    struct agent_context *context = incident->context;
    struct tool_context tools = {.reply_limit = TOOL_REPLY_LIMIT,
                                 .database = context->journal,
                                 .host_state = &context->host_state,
                                 .diagnoses = &(diagnoses){.at = &incident->diagnosis, .count = 1},
                                 .proposal = proposal};
    AUTO(buf) struct buf facts = {0};
    signal_text(&facts, incident->diagnosis->signal);

    struct chat_question question = {.instructions = MODEL_INSTRUCTIONS,
                                     .text = "What is the cause, and what should be done?",
                                     .facts = buf_bytes(&facts),
                                     .tools = &tools};
    AUTO(chat_reply) struct chat_reply reply = {0};
    if (chat_ask(context->chat, &question, &reply) < 0) {
        *proposal = (struct proposal){0};
        return -1;
    }

    if (reply.text.size)
        emit_model_explanation(incident, &reply);
    return 0;
}

static bool is_eligible(const struct candidate *candidate, const struct proposal *proposal)
{
    return !candidate->obstacle && !candidate->chosen &&
           (!proposal->made || candidate->action == proposal->action);
}

/* Returns the eligible candidate with the greatest confidence, or NULL. The candidates are sorted by risk.
 * Once one reaches `threshold`, no riskier one replaces it, and no irreversible one replaces a reversible
 * one. */
static struct candidate *find_best(const struct diagnosis *diagnosis, const struct proposal *proposal,
                                   int64_t threshold)
{
    struct candidate *best = NULL;
    vec_each(candidate, &diagnosis->candidates) {
        if (!is_eligible(candidate, proposal))
            continue;

        if (best && best->confidence >= threshold) {
            if (candidate->action->risk > best->action->risk)
                break;
            if (action_is_reversible(best->action) && !action_is_reversible(candidate->action))
                continue;
        }
        if (!best || candidate->confidence > best->confidence)
            best = candidate;
    }
    return best;
}

static const char *why_no_candidate(const struct diagnosis *diagnosis, const struct proposal *proposal)
{
    if (proposal->made && !proposal->action)
        return "it is better left alone";
    if (diagnosis->candidates.count)
        return "no action is left that may be taken";
    if (diagnosis->problem == PROBLEM_OTHER)
        return "no action of the catalogue cures this";
    if (!diagnosis->offenders.count)
        return "the culprit has stopped, or is not known";
    return "there is no harm to speak of";
}

static int check_rate_limits(const struct incident *incident, const struct action_spec *action)
{
    const struct policy *policy = &incident->context->policy;
    struct action_history history;
    if (incident_read_history(incident, action, &history) < 0)
        return -1;

    if (history.in_cooldown)
        return fail("%s was acted on within the cooldown of %s", incident->diagnosis->signal->signal.culprit,
                    show_duration(policy->cooldown).text);
    if (history.recent >= (uint64_t)policy->rate)
        return fail("the limit of %lld actions in %s is reached", (long long)policy->rate,
                    show_duration(policy->rate_period).text);
    return 0;
}

/* Sets `*chosen`, or fails with the reason why nothing is to be done. */
static int choose(const struct incident *incident, const struct proposal *proposal, struct candidate **chosen)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    const struct proposal *requested = &incident->context->requested_action;
    if (requested->made &&
        (requested->culprit != diagnosis->focus.culprit || requested->started != diagnosis->focus.started))
        return fail("this is not the process that was to be dealt with");
    if (incident->signal_cleared)
        return fail("the signal has cleared");

    int64_t threshold = incident->context->policy.confidence;
    struct candidate *best = find_best(diagnosis, proposal, threshold);
    if (!best)
        return fail("%s", why_no_candidate(diagnosis, proposal));
    if (best->confidence < threshold)
        return fail("the confidence in %s is %u%%, below the threshold of %d%%", best->action->name,
                    best->confidence, (int)threshold);
    if (check_rate_limits(incident, best->action) < 0)
        return -1;

    *chosen = best;
    return 0;
}

struct candidate *incident_decide(struct incident *incident, enum decision_round round)
{
    const struct agent_context *context = incident->context;
    struct proposal proposal = round == DECISION_FIRST ? context->requested_action : (struct proposal){0};
    struct phase_fields phase = {
        .phase = agent_phase_name(AGENT_PHASE_DECIDE), .action = NO_ACTION_NAME, .model = RULES_MODEL_NAME};

    AUTO(buf) struct buf evidence = {0};
    if (round == DECISION_FIRST && context->chat && !incident->signal_cleared) {
        if (consult_model(incident, &proposal) < 0)
            buf_printf(&evidence, "%s; the rules take over%c", error_message(), '\0');
        else if (!proposal.made)
            buf_printf(&evidence, "%s made no valid proposal; the rules take over%c",
                       chat_name(context->chat), '\0');
        else
            phase.model = chat_name(context->chat);
    }

    struct candidate *chosen = NULL;
    AUTO_FREE char *summary = NULL;
    if (choose(incident, &proposal, &chosen) < 0) {
        summary = xstrdup(error_message());
    } else {
        chosen->chosen = true;
        summary =
            xprintf("%s, with a confidence of %u%%",
                    chosen->description ?: "the least risky action that should help", chosen->confidence);
        phase.action = chosen->action->name;
        phase.confidence = chosen->confidence;
    }

    phase.summary = summary;
    phase.evidence = buf_bytes(&evidence);
    incident_emit(incident, phase);

    /* Emitting may have replaced the error message, in which the caller expects the reason. */
    error_set(0, "%s", summary);
    return chosen;
}
