/*
 * The state machine of an incident. It never waits: it takes one step for each interval of its host's
 * telemetry, so the stream keeps flowing while an operator thinks or an action takes effect.
 *
 *   OBSERVING  After a full window it explains, simulates and decides.
 *   ASKING     With --approve ask, a yes on the terminal leads to APPROVED.
 *   APPROVED   The action is executed once there is telemetry that is newer than the approval.
 *   VERIFYING  After a full window the action is kept or undone.
 *
 * A decision leads to ASKING or APPROVED or, if nothing is to be done, to CLOSED. When an action fails, does
 * not help or helps too little, the incident decides again among the candidates that it has not yet chosen.
 */
#include "agent/incident/lifecycle.h"

#include "agent/diagnosis/explain.h"
#include "agent/incident/phases.h"
#include "base/error.h"
#include "base/host.h"

#define ANSWER_TIMEOUT (5 * MINUTE)
/* How long it waits for telemetry that is newer than the approval, and how old that may be when it comes. */
#define FRESH_TELEMETRY_TIMEOUT (30 * SECOND)
#define MAX_TELEMETRY_AGE (2 * SECOND)
/* The time after an action that is not measured, because queues take a moment to drain. The longer one is for
 * irreversible actions, and for sizes and counts, which ks-watch reads only once a second. */
#define SETTLING_TIME (400 * MILLISECOND)
#define LONG_SETTLING_TIME (1500 * MILLISECOND)
/* If an action helps but leaves the harm at so many times its baseline, it is kept and another is added. */
#define FAR_FROM_BASELINE 3
/* A measurement is complete with so many intervals that cover this fraction of the window. */
#define MIN_INTERVALS 2
#define MIN_WINDOW_FRACTION 0.95

static void enter_stage(struct incident *incident, enum incident_stage stage)
{
    approval_prompt_close(&incident->prompt);
    measurement_cleanup(&incident->latest);
    incident->stage = stage;
    incident->stage_began = host_now();

    if (stage != INCIDENT_CLOSED)
        incident->context->acting = incident;
    else if (incident->context->acting == incident)
        incident->context->acting = NULL;
}

static bool has_acted(const struct incident *incident)
{
    return incident->journal_id > 0;
}

static void close_incident(struct incident *incident, enum agent_outcome outcome, const char *summary)
{
    AUTO_FREE char *text =
        incident->chosen ? xprintf("%s: %s", incident->chosen->action->name, summary) : xstrdup(summary);
    enter_stage(incident, INCIDENT_CLOSED);
    incident_store_outcome(incident, incident->helped ? AGENT_OUTCOME_HELPED : outcome, text);
}

/* Emits the execute and verify phases for a decision that is not carried out, and closes the incident. */
static void close_without_action(struct incident *incident, enum agent_outcome outcome, const char *reason)
{
    const struct candidate *chosen = incident->chosen;
    AUTO_FREE char *summary =
        xstrdup(reason); /* `reason` may be error_message(), which emitting can change */
    approval_prompt_close(&incident->prompt);

    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_EXECUTE),
                                                  .summary = chosen ? summary : "nothing is done",
                                                  .action = chosen ? chosen->action->name : NO_ACTION_NAME,
                                                  .outcome = agent_outcome_name(outcome)});
    if (!has_acted(incident))
        incident_emit(incident,
                      (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_VERIFY),
                                            .summary = "the host is as it was",
                                            .action = NO_ACTION_NAME,
                                            .outcome = agent_outcome_name(AGENT_OUTCOME_UNTOUCHED)});
    close_incident(incident, outcome, summary);
}

static void ask_operator(struct incident *incident)
{
    const struct candidate *chosen = incident->chosen;
    AUTO(buf) struct buf text = {0};
    buf_printf(&text, "Against %s, %s: ", incident->diagnosis->signal->signal.name, chosen->description);
    diagnosis_format_prediction(incident->diagnosis, chosen, &text);
    buf_puts(&text, ". Do it?");

    enter_stage(incident, INCIDENT_ASKING);
    if (!approval_prompt_open(&incident->prompt, buf_text(&text)))
        close_without_action(incident, AGENT_OUTCOME_PROPOSED,
                             "there is no terminal to ask on; --approve auto acts without asking");
}

static void decide(struct incident *incident, enum decision_round round)
{
    const struct agent_context *context = incident->context;
    incident->chosen = incident_decide(incident, round);

    if (!incident->chosen)
        close_without_action(incident, AGENT_OUTCOME_REPORTED, error_message());
    else if (incident->origin == ORIGIN_REMOTE)
        close_without_action(incident, AGENT_OUTCOME_PROPOSED, "a stream from another host never acts");
    else if (incident->origin != ORIGIN_LIVE)
        close_without_action(incident, AGENT_OUTCOME_PROPOSED, "a replayed stream never acts");
    else if (context->approval == APPROVE_NEVER)
        close_without_action(incident, AGENT_OUTCOME_PROPOSED, "approval is set to never");
    else if (context->approval == APPROVE_ASK)
        ask_operator(incident);
    else if (!policy_automates(&context->policy, incident->chosen->action))
        close_without_action(incident, AGENT_OUTCOME_PROPOSED,
                             "the policy does not have it done without asking");
    else
        enter_stage(incident, INCIDENT_APPROVED);
}

static void finish_observing(struct incident *incident)
{
    incident_explain(incident);
    incident_simulate(incident);
    decide(incident, DECISION_FIRST);
}

static bool covers_window(const struct incident *incident, const struct measurement *measurement)
{
    int64_t window = diagnosis_window(incident->diagnosis, incident->context->options->window);
    if (!window)
        return true;
    return measurement->intervals >= MIN_INTERVALS &&
           measurement->seconds * SECOND >= MIN_WINDOW_FRACTION * (double)window;
}

static void step_observing(struct incident *incident, enum telemetry_origin origin)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    incident->origin = origin;

    /* While another incident acts, this one's window starts again with each interval. What it measured now
     * would be out of date by its turn. */
    if (incident->context->acting && origin == ORIGIN_LIVE)
        measurement_cleanup(&diagnosis->measured);

    measurement_add_interval(&diagnosis->measured, diagnosis->host, &diagnosis->focus);
    if (incident->signal_cleared || covers_window(incident, &diagnosis->measured))
        finish_observing(incident);
}

/* The harm may change while the operator thinks, and an action must be judged against the harm just before
 * it. */
static void update_harm(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    measurement_add_interval(&incident->latest, diagnosis->host, &diagnosis->focus);
    if (!covers_window(incident, &incident->latest))
        return;

    diagnosis_update_harm(diagnosis, diagnosis_harm_in(diagnosis, &incident->latest));
    measurement_cleanup(&incident->latest);
}

static void poll_answer(struct incident *incident)
{
    enum approval_answer answer = approval_prompt_poll(&incident->prompt);
    if (answer == ANSWER_YES)
        enter_stage(incident, INCIDENT_APPROVED);
    else if (answer == ANSWER_NO)
        close_without_action(incident, AGENT_OUTCOME_DECLINED, "the answer was no");
    else if (host_now() - incident->stage_began > ANSWER_TIMEOUT)
        close_without_action(incident, AGENT_OUTCOME_DECLINED, "nobody answered");
}

/* An interval that ends after the approval proves that the stream is live. No recording can contain one. */
static void execute_if_live(struct incident *incident, enum telemetry_origin origin)
{
    int64_t interval_end = incident->diagnosis->host->time;
    bool fresh = origin == ORIGIN_LIVE && interval_end > incident->stage_began &&
                 host_now() - interval_end < MAX_TELEMETRY_AGE;
    if (!fresh) {
        if (host_now() - incident->stage_began > FRESH_TELEMETRY_TIMEOUT)
            close_without_action(incident, AGENT_OUTCOME_PROPOSED, "the stream lags behind the host");
        return;
    }

    if (incident_execute(incident) == 0)
        enter_stage(incident, INCIDENT_VERIFYING);
    else
        decide(incident, DECISION_RETRY);
}

static void step_before_action(struct incident *incident, enum telemetry_origin origin)
{
    update_harm(incident);

    if ((incident->signal_cleared && !has_acted(incident)) || incident->diagnosis->harm.figure < MIN_HARM)
        close_without_action(incident, AGENT_OUTCOME_PASSED, "the harm has ended by itself");
    else if (incident->stage == INCIDENT_ASKING)
        poll_answer(incident);
    else
        execute_if_live(incident, origin);
}

static void finish_verifying(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    AUTO(buf) struct buf summary = {0};
    enum agent_outcome outcome = incident_verify(incident, &summary);
    bool try_another = outcome == AGENT_OUTCOME_USELESS || outcome == AGENT_OUTCOME_WORSE;

    if (outcome == AGENT_OUTCOME_HELPED) {
        struct harm remaining = diagnosis_harm_in(diagnosis, &incident->latest);
        incident->helped = true;
        if (diagnosis->baseline > 0 && remaining.figure > FAR_FROM_BASELINE * diagnosis->baseline) {
            diagnosis_update_harm(diagnosis, remaining);
            try_another = true;
        }
    }

    if (try_another && action_is_reversible(incident->chosen->action))
        decide(incident, DECISION_RETRY);
    else
        close_incident(incident, outcome, buf_text(&summary));
}

static void step_verifying(struct incident *incident)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    bool slow = problem_is_growth(diagnosis->problem) || !action_is_reversible(incident->chosen->action);
    int64_t interval_start = time_between(diagnosis->host->pulse.interval, diagnosis->host->time);
    if (interval_start < incident->stage_began + (slow ? LONG_SETTLING_TIME : SETTLING_TIME))
        return;

    measurement_add_interval(&incident->latest, diagnosis->host, &diagnosis->focus);
    if (covers_window(incident, &incident->latest))
        finish_verifying(incident);
}

void incident_open(struct incident *incident)
{
    incident_observe(incident);
    if (covers_window(incident, &incident->diagnosis->measured))
        finish_observing(incident);
}

void incident_step(struct incident *incident, enum telemetry_origin origin)
{
    switch (incident->stage) {
    case INCIDENT_OBSERVING:
        step_observing(incident, origin);
        break;
    case INCIDENT_ASKING:
    case INCIDENT_APPROVED:
        step_before_action(incident, origin);
        break;
    case INCIDENT_VERIFYING:
        step_verifying(incident);
        break;
    case INCIDENT_CLOSED:
        break;
    }
}

void incident_cut_short(struct incident *incident)
{
    if (incident->stage == INCIDENT_OBSERVING) {
        /* No action can follow any more, so the operator is not asked for one. */
        enum approval approval = incident->context->approval;
        if (approval == APPROVE_ASK)
            incident->context->approval = APPROVE_AUTO;
        finish_observing(incident);
        incident->context->approval = approval;
    }

    if (incident->stage == INCIDENT_VERIFYING) {
        AUTO(buf) struct buf summary = {0};
        enum agent_outcome outcome = incident_abandon_action(incident, &summary);
        close_incident(incident, outcome, buf_text(&summary));
    } else if (incident->stage != INCIDENT_CLOSED) {
        close_without_action(incident, AGENT_OUTCOME_PROPOSED,
                             "the stream ended, so its effect could not have been measured");
    }
}
