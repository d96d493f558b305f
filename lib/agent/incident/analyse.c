/* The explain and simulate phases, which report what agent/diagnosis makes of the measured window. */
#include "agent/incident/phases.h"

#include "agent/diagnosis/explain.h"
#include "agent/diagnosis/simulate.h"
#include "agent/remedy/guard.h"
#include "base/error.h"

/* An action's record starts with so many assumed successes. With 2, one failure leaves two thirds of the
 * confidence, and two leave half. */
#define PRIOR_SUCCESSES 2

void incident_explain(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf evidence = {0};
    diagnosis_conclude(diagnosis);
    diagnosis_explain(diagnosis, &summary, &evidence);

    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_EXPLAIN),
                                                  .summary = buf_text(&summary),
                                                  .evidence = buf_bytes(&evidence),
                                                  .measure = diagnosis_unit(diagnosis),
                                                  .before = round_figure(diagnosis->harm.figure),
                                                  .model = RULES_MODEL_NAME});
}

/* Weighs the candidate's confidence by its record, and describes what it would do on a live host. Fails with
 * the reason if it cannot be taken. */
static int check_candidate(const struct incident *incident, struct candidate *candidate)
{
    const struct action_spec *action = candidate->action;
    struct action_history history;
    if (guard_action(&incident->context->policy, action) < 0 ||
        incident_read_history(incident, action, &history) < 0)
        return -1;

    candidate->confidence = (unsigned)(candidate->confidence * (history.helped + PRIOR_SUCCESSES) /
                                       (history.tried + PRIOR_SUCCESSES));

    if (incident->origin != ORIGIN_LIVE) {
        if (action->traits & TRAIT_NEEDS_HOST)
            return fail("only the live host could tell whether it applies");
        return 0;
    }

    AUTO(plan) struct plan plan = {0};
    AUTO(buf) struct buf description = {0};
    if (incident_plan(incident, action, &plan, &description) < 0)
        return -1;
    candidate->description = buf_take(&description);
    return 0;
}

/* A NULL `candidate` stands for doing nothing. */
static void emit_prediction(struct incident *incident, const struct candidate *candidate)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    AUTO(buf) struct buf summary = {0};
    diagnosis_format_prediction(diagnosis, candidate, &summary);

    struct phase_fields phase = {.phase = agent_phase_name(AGENT_PHASE_SIMULATE),
                                 .summary = buf_text(&summary),
                                 .action = NO_ACTION_NAME,
                                 .measure = diagnosis_unit(diagnosis),
                                 .before = round_figure(diagnosis->harm.figure),
                                 .predicted = round_figure(diagnosis->harm.figure)};
    if (candidate) {
        phase.action = candidate->action->name;
        phase.outcome = agent_outcome_name(candidate->obstacle ? AGENT_OUTCOME_EXCLUDED : AGENT_OUTCOME_NONE);
        phase.predicted = round_figure(candidate->predicted);
        phase.risk = risk_name(candidate->action->risk);
        phase.reversible = action_is_reversible(candidate->action);
        phase.confidence = candidate->confidence;
    }
    incident_emit(incident, phase);
}

void incident_simulate(struct incident *incident)
{
    struct diagnosis *diagnosis = incident->diagnosis;
    diagnosis_simulate(diagnosis);
    vec_each(candidate, &diagnosis->candidates)
        if (!candidate->obstacle && check_candidate(incident, candidate) < 0)
            candidate->obstacle = xstrdup(error_message());

    emit_prediction(incident, NULL);
    vec_each(candidate, &diagnosis->candidates)
        emit_prediction(incident, candidate);
}
