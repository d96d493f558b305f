/* Applies a runner's summary and tally to the lines that it printed. */
#include "judge/work/counts.h"

#include <ctype.h>

#include "base/expression.h"

enum figure {
    FIGURE_PASSED,
    FIGURE_FAILED,
    FIGURE_ERRORS,
    FIGURE_SKIPPED,
    FIGURE_EXPECTED,
    FIGURE_TOTAL,
    FIGURE_COUNT
};

static const char *const group_names[FIGURE_COUNT] = {"passed",  "failed",   "errors",
                                                      "skipped", "expected", "total"};

struct figure_set {
    uint64_t values[FIGURE_COUNT];
    bool seen[FIGURE_COUNT];
};

/* Takes the groups of the line that has just matched. */
static void take_groups(struct figure_set *figures, struct test_counts *counts, bool adds)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        struct bytes group = expression_group(group_names[i]);
        if (!group.data)
            continue;

        uint64_t value = group.size && isdigit((uint8_t)*group.data) ? strtoull(group.data, NULL, 10) : 1;
        figures->values[i] = value + (adds ? figures->values[i] : 0);
        figures->seen[i] = true;
        counts->exact = true;
    }
    counts->some |= expression_group("some").data != NULL;
    counts->none |= expression_group("none").data != NULL;
    counts->cached |= expression_group("cached").data != NULL;
}

struct test_counts counts_of_lines(const struct runner *runner, struct bytes lines)
{
    struct test_counts counts = {0};
    struct figure_set figures = {0};

    list_each(line, lines) {
        if (expression_matches_text(runner->summary, line))
            take_groups(&figures, &counts, false);
        else if (expression_matches_text(runner->tally, line))
            take_groups(&figures, &counts, true);
    }

    uint64_t total = figures.values[FIGURE_TOTAL];
    counts.passed = figures.values[FIGURE_PASSED];
    counts.failed = figures.values[FIGURE_FAILED] + figures.values[FIGURE_ERRORS];
    counts.skipped = figures.values[FIGURE_SKIPPED] + figures.values[FIGURE_EXPECTED];
    if (!figures.seen[FIGURE_PASSED])
        counts.passed = total - MIN(total, counts.failed + counts.skipped);
    return counts;
}

void counts_add(struct test_counts *sum, struct test_counts more)
{
    sum->exact |= more.exact;
    sum->passed += more.passed;
    sum->failed += more.failed;
    sum->skipped += more.skipped;
    sum->some |= more.some;
    sum->none |= more.none;
    sum->cached |= more.cached;
}
