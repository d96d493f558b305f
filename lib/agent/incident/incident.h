/* The state of one incident. lifecycle.h moves it through its stages, and phases.h has the work of each. */
#pragma once

#include "agent/incident/approval_prompt.h"
#include "agent/incident/context.h"
#include "agent/remedy/journal.h"

/* Where telemetry comes from. Only ORIGIN_LIVE is ever acted on. */
enum telemetry_origin {
    ORIGIN_REPLAYED,
    ORIGIN_REMOTE, /* a running ks-watch on another host */
    ORIGIN_LIVE    /* a running ks-watch on this boot of this host */
};

/* What an incident is waiting for. The top of lifecycle.c has the transitions. */
enum incident_stage {
    INCIDENT_OBSERVING, /* a full window of telemetry */
    INCIDENT_ASKING,    /* the operator's answer */
    INCIDENT_APPROVED,  /* telemetry that is newer than the approval */
    INCIDENT_VERIFYING, /* a full window of telemetry after the action */
    INCIDENT_CLOSED
};

struct incident {
    struct agent_context *context;
    struct diagnosis *diagnosis;
    struct output *bundle; /* NULL without --dir */
    enum telemetry_origin origin;
    bool signal_cleared;
    bool helped; /* one of its actions has helped */

    enum incident_stage stage;
    int64_t stage_began;
    struct measurement latest; /* what has been measured in this stage */
    struct approval_prompt prompt;

    struct candidate *chosen; /* the latest decision, or NULL */
    int64_t journal_id;       /* of the latest action; it is positive once one has been begun */
};

/* Emits a phase event. The incident's id, the culprit's pid and the time are filled in here. */
void incident_emit(struct incident *incident, struct phase_fields phase);
struct action_reason incident_action_reason(const struct incident *incident);
/* Reads what the journal says of the action. All is zero without a journal, or unless the host is live. */
int incident_read_history(const struct incident *incident, const struct action_spec *action,
                          struct action_history *history);
/* Stores how the incident ended, for the observe phase of later ones. */
void incident_store_outcome(struct incident *incident, enum agent_outcome outcome, const char *summary);
