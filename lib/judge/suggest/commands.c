/*
 * Learns which commands must run, and how many tests must pass: ran, min-passes and tests-pass.
 *
 * What a build or a test runner starts depends on its caches, so only commands that were asked for are named:
 * the test runners, and otherwise the recorded command and what it started directly.
 */
#include "judge/suggest/gate.h"

#include <inttypes.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/words.h"
#include "judge/suggest/names.h"
#include "judge/work/invocation.h"
#include "judge/work/passes.h"
#include "judge/work/tools.h"

#define COMMAND_LIMIT 4
#define PATTERN_SIZE_LIMIT 100 /* bytes */
/* Judging a `ran` claim looks at every command, so no more than this many are tried. */
#define ATTEMPT_LIMIT 100

/* Programs whose running shows nothing. */
static const char idle_command[] = "^(?:true|false|test|\\[|env|sleep|dirname|basename|readlink|realpath|"
                                   "uname|date|id|which|mktemp|mkdir|rm|nproc|expr)(?: |$)";
/* As steps of a script these say little, and in a pipeline they may die of SIGPIPE in one run of many. */
static const char filter_command[] =
    "^(?:cat|head|tail|grep|sed|awk|cut|tr|sort|uniq|wc|tee|ls|find|seq|yes)(?: |$)";
static const char updating_command[] = "^(?:rsync|rclone|unison) |^cp (?:-\\w*[un]|--update)";
/* The script of a shell says more than its arguments do. */
static const char shell_command[] = "^(?:ba|da|z|k)?sh(?: -\\w+)* -\\w*c ";

/* The commands of a run that may be worth a claim, by their effective arguments, in the order of merit. */
enum rank {
    RANK_RUNNER,
    RANK_TEST_PROGRAM, /* a program or a wrapper, such as make test, whose name says that it runs tests */
    RANK_DIRECT,
    RANK_SHELL,
    RANK_COUNT
};

typedef VEC(struct bytes) argv_list;

struct command_survey {
    argv_list ranked[RANK_COUNT];
    VEC(const struct runner *) runners; /* those that wrap no other, once each */
    /* The last step of a wrapper of tests that is no known tool. Earlier ones may be those of a build. */
    struct bytes last_step;
};

static void command_survey_cleanup(struct command_survey *survey)
{
    for (size_t i = 0; i < RANK_COUNT; i++)
        free(survey->ranked[i].at);
    free(survey->runners.at);
}

static void note_runner(struct command_survey *survey, const struct runner *runner)
{
    vec_each(known, &survey->runners)
        if (*known == runner)
            return;
    vec_push(&survey->runners, runner);
}

/* What a command is started by, directly or not. */
struct ancestry {
    bool tool;   /* a build tool, or a wrapper of tests */
    bool runner; /* a test runner that wraps no other */
    bool step;   /* a wrapper of tests or a test program, with nothing but shells in between */
};

static void rank_command(struct command_survey *survey, const struct command *command, struct bytes argv,
                         const char *line, struct ancestry above)
{
    const struct process *parent = command->process->parent;
    unsigned use = tool_use_of(line);

    if (above.runner || !process_succeeded(command->process) || expression_matches_text(idle_command, line))
        return;
    if (parent && expression_matches_text(filter_command, line))
        return;
    if (above.step && !use && !expression_matches_text(shell_command, line))
        survey->last_step = argv;

    if (expression_matches_text(test_program.command, line))
        vec_push(&survey->ranked[RANK_TEST_PROGRAM], argv);
    else if (above.tool || (parent && parent->parent))
        return;
    else if (expression_matches_text(shell_command, line))
        vec_push(&survey->ranked[RANK_SHELL], argv);
    else if (!parent || !(use & TOOL_GENERATES) || use & TOOL_BUILDS)
        vec_push(&survey->ranked[RANK_DIRECT], argv);
}

static void survey_run(struct gate *gate, const struct model *model, struct command_survey *survey)
{
    AUTO(map) struct map ancestries = {0}; /* for what each command starts, by the address of its exec */

    vec_each(command, &model->commands.all) {
        struct bytes argv;
        const struct runner *runner = runner_of_command(&command->exec->exec, &argv);
        AUTO_FREE char *line = command_line_of(argv);
        unsigned use = tool_use_of(line);
        const struct ancestry *inherited = map_get(&ancestries, KEY(command->starter));
        struct ancestry above = inherited ? *inherited : (struct ancestry){0};

        /* go asks each of its compilers for a version, even if it has nothing to compile. */
        bool compiles = use & TOOL_COMPILES && !expression_matches_text(" -V=full$| - ", line);
        gate->compiles |= compiles;
        gate->builds |= !above.runner && ((use & TOOL_BUILDS && !compiles) || (runner && runner->builds));
        gate->updates |= expression_matches_text(updating_command, line);
        gate->tests |= runner != NULL;

        if (!runner) {
            rank_command(survey, command, argv, line, above);
        } else if (!above.runner) {
            /* A long command that a wrapper has made up says less than the wrapper's own. */
            if (!above.tool || argv.size <= PATTERN_SIZE_LIMIT)
                vec_push(&survey->ranked[runner->wraps ? RANK_TEST_PROGRAM : RANK_RUNNER], argv);
            if (!runner->wraps)
                note_runner(survey, runner);
        }

        struct ancestry *own = map_make(&ancestries, KEY(command->exec), sizeof(*own));
        own->tool = above.tool || runner || use & TOOL_GENERATES;
        own->runner = above.runner || (runner && !runner->wraps);
        own->step = runner || expression_matches_text(test_program.command, line) ||
                    (above.step && expression_matches_text(shell_command, line));
    }

    if (survey->last_step.size)
        vec_push(&survey->ranked[RANK_TEST_PROGRAM], survey->last_step);
}

/* Appends a glob for an argument, with * for what another run or another checkout would have otherwise. */
static void add_argument(struct buf *glob, const char *word, const struct landmarks *landmarks)
{
    const char *places[] = {landmarks->directory, landmarks->top ?: "", landmarks->home};

    for (size_t i = 0; i < LENGTH(places); i++) {
        const char *place = strlen(places[i]) > 1 ? strstr(word, places[i]) : NULL;
        const char *rest = place ? place + strlen(places[i]) : NULL;

        if (place && !name_has_serial(rest) && !strstr(rest, places[i])) {
            glob_of_text(glob, (struct bytes){word, (size_t)(place - word)});
            buf_char(glob, '*');
            glob_of_text(glob, bytes_of(rest));
            return;
        }
    }

    if (name_has_serial(word) || strstr(word, "tmp"))
        buf_char(glob, '*');
    else
        glob_of_text(glob, bytes_of(word));
}

/* Fills `words` with the PATTERN of a command, as far as that is short. Returns whether it is whole. */
static bool make_pattern(struct bytes argv, const struct landmarks *landmarks, strings *words)
{
    size_t size = 0;

    list_each(word, argv) {
        AUTO(buf) struct buf glob = {0};

        if (words->count)
            add_argument(&glob, word, landmarks);
        else
            glob_of_text(&glob, bytes_of(path_basename(word)));
        size += glob.size + 1;
        if (size > PATTERN_SIZE_LIMIT)
            return false;
        strings_add(words, buf_text(&glob));
    }
    return true;
}

/* The claim for the first `count` words of a pattern, followed by any others if it is `open`. */
static char *ran_claim(const strings *words, size_t count, bool open)
{
    AUTO(buf) struct buf pattern = {0};

    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_char(&pattern, ' ');
        words_quote(&pattern, words->at[i]);
    }
    if (open)
        buf_puts(&pattern, " **");

    char *text = buf_text(&pattern);
    return claim_text_of("ran", &(strings){.at = &text, .count = 1});
}

struct ran_search {
    struct gate *gate;
    struct landmarks landmarks;
    struct map tried; /* a set of claims */
    size_t found;
};

/* Offers the longest start of the command that all runs have. That of a shell must be all of it, since any
 * script would pass otherwise. */
static void offer_command(struct ran_search *search, struct bytes argv, bool whole_only)
{
    AUTO(strings) strings words = {0};
    bool whole = make_pattern(argv, &search->landmarks, &words);

    if (!words.count || name_has_serial(words.at[0]) ||
        (whole_only && (!whole || strings_contain(&words, "*"))))
        return;

    for (size_t count = words.count; count > 0; count--) {
        AUTO_FREE char *claim = ran_claim(&words, count, !whole || count < words.count);

        if (search->tried.entries.count == ATTEMPT_LIMIT || !set_add(&search->tried, bytes_of(claim)))
            return;
        if (gate_offer(search->gate, "%s", claim)) {
            search->gate->shows_work = true;
            search->found++;
            return;
        }
        if (whole_only)
            return;
    }
}

static void learn_ran(struct gate *gate, const struct command_survey *survey)
{
    struct ran_search search = {.gate = gate, .landmarks = landmarks_of(run_model(gate->runs->at))};

    for (enum rank rank = 0; rank < RANK_COUNT && !search.found; rank++)
        vec_each(argv, &survey->ranked[rank])
            if (search.found < COMMAND_LIMIT)
                offer_command(&search, *argv, rank == RANK_SHELL);
    set_cleanup(&search.tried);
}

/* Offers the count of the run that reported the fewest passes. Returns whether there is such a claim. */
static bool learn_passes(struct gate *gate, const struct runner *runner)
{
    struct pass_count least = {.count = UINT64_MAX};
    uint64_t most = 0;

    vec_each(run, gate->runs) {
        struct pass_count reported = passes_reported(judge_passes(run->judge), runner);

        if (reported.count < least.count)
            least = reported;
        most = MAX(most, reported.count);
    }

    AUTO_FREE char *name = runner == &test_program ? xstrdup("") : xprintf(" %s", runner->name);
    if (!least.count || !gate_offer(gate, "min-passes %" PRIu64 "%s", least.count, name))
        return false;

    gate->shows_work = true;
    if (least.count != most)
        gate_warn(gate, "The runs reported between %" PRIu64 " and %" PRIu64 " passed tests.", least.count,
                  most);
    if (least.of_groups)
        gate_warn(gate,
                  "%s did not count its tests, so min-passes counts whole packages or suites. Record it with "
                  "-v to notice a single test that is missing or skipped.",
                  runner->name);
    return true;
}

void learn_commands(struct gate *gate)
{
    AUTO(command_survey) struct command_survey first = {0};

    survey_run(gate, run_model(gate->runs->at), &first);
    for (size_t i = 1; i < gate->runs->count; i++) {
        AUTO(command_survey) struct command_survey other = {0};

        survey_run(gate, run_model(&gate->runs->at[i]), &other);
    }
    learn_ran(gate, &first);

    bool counted = false;
    vec_each(runner, &first.runners) {
        if (learn_passes(gate, *runner))
            counted = true;
        else
            gate_warn(gate,
                      "Not every run shows %s reporting a passed test, so fewer tests would go unnoticed.",
                      (*runner)->name);
    }
    if (!counted && !learn_passes(gate, &test_program) && gate->tests && !first.runners.count)
        gate_warn(gate, "Not every run reports a count of passed tests, so fewer tests would go unnoticed.");

    /* This is decided only if the runs were recorded for it. */
    if (gate->tests)
        gate_offer(gate, "tests-pass");
}
