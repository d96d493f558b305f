/* The work of each phase of an incident. None of these changes the stage; lifecycle.c does that. */
#pragma once

#include "agent/incident/incident.h"
#include "agent/remedy/plan.h"

/* observe.c: emits what is known when the incident opens. */
void incident_observe(struct incident *incident);

/* analyse.c: concludes the diagnosis and emits the explanation. */
void incident_explain(struct incident *incident);
/* analyse.c: finds the candidates, checks each against the policy, the journal and the live host, and emits
 * their predictions. */
void incident_simulate(struct incident *incident);

/* Only an incident's first decision takes a requested action or a language model's proposal into account. */
enum decision_round {
    DECISION_FIRST,
    DECISION_RETRY
};

/* decide.c: emits the decision. Returns the candidate, or NULL with the reason as the error. */
struct candidate *incident_decide(struct incident *incident, enum decision_round round);

/* execute.c: works out what the action would do now, and fails if it does not apply or a guard refuses it.
 * Appends to `description` what it does, and to whom. */
int incident_plan(const struct incident *incident, const struct action_spec *action, struct plan *plan,
                  struct buf *description);
/* execute.c: takes the chosen action and emits the result. A partial failure is undone. */
int incident_execute(struct incident *incident);

/* verify.c: judges the action by incident->latest, keeps or undoes it, and emits the result, which it also
 * appends to `summary`. */
enum agent_outcome incident_verify(struct incident *incident, struct buf *summary);
/* verify.c: the same when the stream has ended too early, so that the action counts as unverified. */
enum agent_outcome incident_abandon_action(struct incident *incident, struct buf *summary);
