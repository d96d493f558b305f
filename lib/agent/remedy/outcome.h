/* How a phase, an action or a whole incident ended. ks-agent(1) explains each under OUTCOMES. */
#pragma once

enum agent_outcome {
    OUTCOME_NONE,

    /* From the simulate phase. */
    OUTCOME_EXCLUDED,

    /* From the execute phase. With the first four, nothing was attempted. */
    OUTCOME_REPORTED,
    OUTCOME_PROPOSED,
    OUTCOME_DECLINED,
    OUTCOME_PASSED,
    OUTCOME_DONE,
    OUTCOME_FAILED,

    /* From the verify phase. */
    OUTCOME_UNTOUCHED,
    OUTCOME_HELPED,
    OUTCOME_USELESS,
    OUTCOME_WORSE,
    OUTCOME_UNVERIFIED,
    OUTCOME_STUCK,
};

/* The word that events and the database store, or NULL for OUTCOME_NONE. */
const char *agent_outcome_name(enum agent_outcome outcome);
