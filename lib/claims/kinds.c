#include "claims/kinds.h"

const struct claim_kind claim_kinds[] = {
    {"exit", "STATUS", 0, judge_exit},
    {"identical", "SRC DST [!GLOB...]", 0, judge_identical},
    {"contains", "SRC DST [!GLOB...]", 0, judge_contains},
    {"same-metadata", "SRC DST [!GLOB...]", 0, judge_same_metadata},
    {"wrote", "GLOB...", WANTS_WATCH, judge_wrote},
    {"untouched", "GLOB...", WANTS_WATCH, judge_untouched},
    {"writes-only", "[GLOB...]", WANTS_ROOTS, judge_writes_only},
    {"changes-only", "[GLOB...]", WANTS_ROOTS, judge_changes_only},
    {"never-reads", "GLOB...", WANTS_LOOK, judge_never_reads},
    {"durable", "GLOB...", WANTS_ROOTS, judge_durable},
    {"ran", "PATTERN [after GLOB...]", WANTS_LOOK, judge_ran},
    {"never-runs", "PATTERN", 0, judge_never_runs},
    {"max-time", "TIME", 0, judge_max_time},
    {"says", "REGEX", 0, judge_says},
    {"never-says", "REGEX", 0, judge_never_says},
    {"if-says", "REGEX CLAIM", 0, judge_if_says},
    {0},
};
