/* The stored words for outcomes. */
#include "agent/remedy/outcome.h"

const char *agent_outcome_name(enum agent_outcome outcome)
{
    static const char *const names[] = {
        [OUTCOME_EXCLUDED] = "excluded", [OUTCOME_REPORTED] = "reported",
        [OUTCOME_PROPOSED] = "proposed", [OUTCOME_DECLINED] = "declined",
        [OUTCOME_PASSED] = "passed",     [OUTCOME_DONE] = "done",
        [OUTCOME_FAILED] = "failed",     [OUTCOME_UNTOUCHED] = "untouched",
        [OUTCOME_HELPED] = "helped",     [OUTCOME_USELESS] = "useless",
        [OUTCOME_WORSE] = "worse",       [OUTCOME_UNVERIFIED] = "unverified",
        [OUTCOME_STUCK] = "stuck",
    };
    return names[outcome];
}
