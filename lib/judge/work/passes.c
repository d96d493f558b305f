/*
 * The output does not say which process printed a line, so every line is read in the format of every runner,
 * and each runner has its own count. The counts must not be added up, because some formats overlap.
 *
 * A report is the summary lines of one start of a runner. A run may start a runner several times, so a second
 * line with the number of tests begins another report, and the reports are added up.
 */
#include "judge/work/passes.h"

#include "base/expression.h"
#include "base/map.h"
#include "base/text.h"
#include "judge/work/counts.h"

/* No runner reports in a longer line, nor in more lines. */
#define REPORT_LINE_LIMIT (4 * KIB)
#define REPORT_SIZE_LIMIT (16 * REPORT_LINE_LIMIT)

struct runner_passes {
    struct buf report; /* a list of the lines of the latest report */
    bool report_has_number;
    uint64_t summarised; /* by the reports before that one */

    struct test_counts tallied;
    uint64_t before_tap; /* the passes of the tally before the latest TAP report began */
    uint64_t groups;     /* the lines of the tally that say that tests passed, and not how many */
};

struct passes {
    struct map by_runner; /* struct runner_passes, by the address of the runner */
    struct buf plain;     /* scratch space for a line without its terminal sequences */
};

struct passes *passes_new(void)
{
    return NEW(struct passes);
}

/* The line, which is a list of one item, has just matched runner->summary. */
static void take_summary(struct runner_passes *found, const struct runner *runner, struct bytes line)
{
    bool has_number = expression_group("passed").data || expression_group("total").data;

    if (has_number && found->report_has_number) {
        found->summarised += counts_of_lines(runner, buf_bytes(&found->report)).passed;
        found->report.size = 0;
    }
    found->report_has_number |= has_number;
    if (has_number || found->report.size < REPORT_SIZE_LIMIT)
        buf_add(&found->report, line.data, line.size);
}

static void take_line_of(struct passes *passes, const struct runner *runner, const char *text)
{
    struct runner_passes *found = map_make(&passes->by_runner, KEY(runner), sizeof(*found));
    struct bytes line = {text, strlen(text) + 1};

    if (expression_matches_text(runner->summary, text)) {
        take_summary(found, runner, line);
    } else if (expression_matches_text(runner->tally, text)) {
        struct test_counts counts = counts_of_lines(runner, line);

        counts_add(&found->tallied, counts);
        found->groups += counts.some;
    }
}

/* TAP says "ok" of a suite even if all its tests were skipped, so a count of passes replaces the tally. */
static void correct_tap(struct passes *passes, const struct runner *runner, const char *text)
{
    struct runner_passes *found = map_make(&passes->by_runner, KEY(runner), sizeof(*found));

    if (expression_matches_text("^(?:not )?ok 1\\b", text)) {
        found->before_tap = found->tallied.passed;
    } else if (found->tallied.exact && expression_matches_text("^# pass (?<passed>\\d+)$", text)) {
        found->before_tap += strtoull(expression_group("passed").data, NULL, 10);
        found->tallied.passed = found->before_tap;
    }
}

void passes_take_line(struct passes *passes, const struct line *line)
{
    /* Expressions are found again by their addresses, so this one is kept. */
    static char *any_report;
    if (!any_report)
        any_report = runners_line_pattern();

    if (line->continued || line->text.size > REPORT_LINE_LIMIT)
        return;
    passes->plain.size = 0;
    text_strip_terminal(&passes->plain, line->text);

    const char *text = buf_text(&passes->plain);
    if (!expression_matches_text(any_report, text))
        return;
    for (const struct runner *runner = runners; runner->name; runner++)
        take_line_of(passes, runner, text);
    correct_tap(passes, &test_program, text);
    take_line_of(passes, &test_program, text);
}

struct pass_count passes_reported(const struct passes *passes, const struct runner *runner)
{
    const struct runner_passes *found = map_get(&passes->by_runner, KEY(runner));
    if (!found)
        return (struct pass_count){0};

    /* A summary repeats what the tally of the same tests says. */
    struct test_counts latest = counts_of_lines(runner, buf_bytes(&found->report));
    if (latest.exact || found->tallied.exact)
        return (struct pass_count){.count = MAX(found->summarised + latest.passed, found->tallied.passed)};

    uint64_t groups = found->groups + latest.some;
    return (struct pass_count){.count = groups, .of_groups = groups > 0};
}

static void free_runner_passes(void *value)
{
    struct runner_passes *found = value;

    buf_cleanup(&found->report);
    free(found);
}

void passes_free(struct passes *passes)
{
    if (!passes)
        return;
    map_clear(&passes->by_runner, free_runner_passes);
    buf_cleanup(&passes->plain);
    free(passes);
}
