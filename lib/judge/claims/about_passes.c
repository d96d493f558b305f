/* The claim about how many passed tests the output reports: min-passes. */
#include "judge/claims/kinds.h"

#include <strings.h>

#include "judge/work/invocation.h"
#include "judge/work/passes.h"

static bool has_count(const struct runner *runner)
{
    return !runner->wraps && !runner->unfamiliar;
}

static const struct runner *runner_named(const char *name)
{
    for (const struct runner *runner = runners; runner->name; runner++)
        if (has_count(runner) && strcasecmp(runner->name, name) == 0)
            return runner;
    return NULL;
}

static void conclude_unknown_runner(struct finding *finding, const char *name)
{
    AUTO(buf) struct buf names = {0};

    for (const struct runner *runner = runners; runner->name; runner++)
        if (has_count(runner))
            buf_printf(&names, " %s", runner->name);
    conclude(finding, RESULT_UNKNOWN, "no runner called %s is known to count tests",
             format_path(finding, name));
    advise(finding, "leave the name out, or give one of:%s", buf_text(&names));
}

void judge_min_passes(struct finding *finding, const struct claim *claim)
{
    const struct runner *wanted = claim->word ? runner_named(claim->word) : NULL;
    if (claim->word && !wanted) {
        conclude_unknown_runner(finding, claim->word);
        return;
    }
    if (!finding->passes)
        return;

    struct pass_count most =
        wanted ? (struct pass_count){0} : passes_reported(finding->passes, &test_program);
    const struct event *reporter = NULL;
    vec_each(command, &finding->model->commands.all) {
        struct bytes argv;
        const struct runner *runner = runner_of_command(&command->exec->exec, &argv);
        if (!runner || !has_count(runner) || (wanted && runner != wanted))
            continue;

        struct pass_count reported = passes_reported(finding->passes, runner);
        if (reported.count > most.count || (!reporter && reported.count == most.count)) {
            most = reported;
            reporter = command->exec;
        }
    }

    /* A line that was dropped may have said that some of the tests were skipped. */
    finding->needs_undropped = ASPECT_OUTPUT;
    if (wanted && !reporter) {
        conclude(finding, RESULT_FAIL, "%s was not started to run tests", wanted->name);
        advise(finding, "run the tests");
        return;
    }

    conclude(finding, most.count >= (uint64_t)claim->number ? RESULT_PASS : RESULT_FAIL,
             "%s reported %s passed%s", reporter ? format_command(finding, reporter) : "the output",
             show_count(most.count).text, most.of_groups ? ", counting each package or suite as one" : "");
    cite(finding, reporter);
    finding->witnessed = finding->result == RESULT_PASS; /* by the lines, of which only the counts are kept */
    advise(finding, "run all of the tests, and let their runner print its report");
}
