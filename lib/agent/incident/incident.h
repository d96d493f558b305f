/* One incident, and what all of an agent's incidents share. */
#pragma once

#include "agent/incident/agent.h"
#include "agent/incident/question.h"
#include "agent/remedy/journal.h"
#include "agent/remedy/policy.h"
#include "evidence/bundle/output.h"

struct pause {
    int64_t action, until;
    struct event *signal;
};

struct station {
    const struct agent_options *options;
    struct policy policy;
    enum approval approval;
    struct proposal wish;
    struct chat *chat;
    struct database *journal; /* NULL until it is needed, if none was named */
    struct scene scene;
    struct sink *next;
    struct incident *acting; /* one at a time, or no verification could say what helped */
    VEC(struct pause) pauses;
    int failure;
};

/* How a pulse has come to us. */
enum origin {
    ORIGIN_REPLAYED,
    ORIGIN_REMOTE,
    ORIGIN_HERE
};

struct incident {
    struct station *station;
    struct diagnosis *diagnosis;
    struct output *dossier; /* may be NULL */
    enum {
        INCIDENT_OBSERVING,
        INCIDENT_ASKING,
        INCIDENT_APPROVED,
        INCIDENT_VERIFYING,
        INCIDENT_CLOSED
    } stage;
    enum origin origin;
    bool cleared, helped;
    int64_t since; /* when the stage began */
    struct sample fresh;
    struct candidate *chosen;
    struct question question;
    int64_t action; /* in the journal */
};

/* incident.c */
void incident_open(struct incident *incident);
/* Takes the interval that has just ended on its host. */
void incident_step(struct incident *incident, enum origin origin);
void incident_cut_short(struct incident *incident);
/* Fills in what every phase has. `incident->dossier` gets it too. */
void incident_emit(struct incident *incident, struct phase_fields phase);
void station_emit(struct station *station, const struct event *signal, int64_t time,
                  struct phase_fields phase, struct output *dossier);

/* observe.c */
void incident_observe(struct incident *incident);
/* Keeps how it ended, for the incidents to come. */
void incident_file(struct incident *incident, const char *outcome, const char *summary);

/* decide.c */
/* Holds each candidate to the policy, to what happened before and, if it is here, to the host. */
void incident_review(struct incident *incident);
/* Emits the decision. Returns the candidate, or NULL with the reason as the error. */
struct candidate *incident_decide(struct incident *incident, bool first);

/* execute.c */
int station_open_journal(struct station *station, bool making);
struct occasion incident_occasion(const struct incident *incident);
/* What the action would do now. `words` gets it in full, with whom it touches. */
int incident_plan(const struct incident *incident, const struct action *action, struct plan *plan,
                  struct buf *words);
/* Takes the chosen action. If that fails, nothing of it is left. */
int incident_execute(struct incident *incident, struct buf *words);

/* verify.c */
/* Judges the action by the fresh sample (or, `early`, gives up on it), and keeps or undoes it. Returns the
 * outcome. */
const char *incident_verify(struct incident *incident, bool early, struct buf *summary);
/* Undoes the pauses that are due by `now`. */
void station_resume(struct station *station, int64_t now);
