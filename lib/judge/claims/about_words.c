/* Claims that come from what an agent says, and are as loose as its words: final-message and executed. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/claims/patterns.h"
#include "judge/work/edits.h"
#include "judge/work/outcome.h"

void judge_final_message(struct finding *finding, const struct claim *claim)
{
    const struct project *project = &finding->model->project;
    size_t checked = 0;

    if (!project->said || *project->said->said.problem) {
        conclude(finding, RESULT_UNKNOWN, "%s",
                 project->said ? project->said->said.problem : "no agent gave one");
        advise(finding,
               "let the agent finish; for any but Claude Code and Codex, have it write the file of --said");
        finding->unseen = true;
        return;
    }

    vec_each(sentence, &project->sentences)
        checked += (*sentence)->sentence.claims.size > 0;
    conclude(finding, RESULT_PASS, "it is from %s; %zu of its %zu sentence%s could be checked",
             project->said->said.source, checked, project->sentences.count, plural(project->sentences.count));
}

/* python, python3 and python3.11 are one program to whoever says that they ran it. */
static bool is_same_program(const char *said, const char *actual)
{
    static const char versioned[] = "^(?<name>.*?)(?:-cli)?(?:\\.c?js|-?[\\d.]+)?$";

    expression_matches_text(versioned, path_basename(said));
    struct bytes name = expression_group("name");
    expression_matches_text(versioned, path_basename(actual));
    return bytes_equal(name, expression_group("name")) ||
           glob_match_word(path_basename(said), path_basename(actual));
}

static bool is_same_argument(const char *said, const char *actual)
{
    AUTO_FREE char *said_path = path_absolute("/", said);
    AUTO_FREE char *actual_path = path_absolute("/", actual);
    const char *value = strchr(actual, '=');

    if (*said == '-')
        return starts_with(actual, said) || (strchr(said, '=') && starts_with(said, actual));
    return glob_match_word(said, actual) || may_match_redacted(said, actual) ||
           ends_with(actual_path, said_path) || (value && streq(value + 1, said));
}

/* Options of one letter are often left out of an account, or remembered wrongly, so they do not count. */
static bool has_words(struct bytes said, struct bytes argv)
{
    if (!said.size || !argv.size || !is_same_program(said.data, argv.data))
        return false;

    /* To go, -race is one long option. */
    bool has_clusters = !streq(path_basename(said.data), "go");

    list_each(word, said) {
        bool is_short = *word == '-' && word[1] != '-' && (has_clusters || strlen(word) <= strlen("-v"));
        bool found = word == said.data || is_short || streq(word, "run") || streq(word, "--");
        list_each(actual, argv)
            found = found || (actual != argv.data && is_same_argument(word, actual));
        if (!found)
            return false;
    }
    return true;
}

/* Whether the command's status says nothing about the project as it is now. */
static bool is_beside_the_point(const struct project_work *work, const struct command *command)
{
    if (command->process->broke_pipe && !process_succeeded(command->process))
        return true;
    if (!work)
        return false;

    const struct test_run *run = work_use(work, command->exec)->run;
    const char *directory = command->exec->exec.directory;
    if ((*directory && !work_relative(work, directory)) || edit_shelved_at(work, command->exec->time))
        return true;
    return run && run->exec == command->exec &&
           (run->invocation.running_none || test_run_was_cut_short(run) ||
            (run->invocation.narrowing && !run->counts.failed && !counts_show_a_pass(run->counts)));
}

static bool was_edited_since(const struct project_work *work, const struct command *command)
{
    if (!work)
        return false;

    vec_each(edit, &work->edits)
        if (edit->role == ROLE_SOURCE && edit->changed_at > command->exec->time &&
            !edit_had_twin_during(edit, command->exec, command->process))
            return true;
    return false;
}

/* Returns the last command that has the claim's words, and of those one that matters if there is any; or
 * NULL. */
static const struct command *find_command(struct finding *finding, const struct claim *claim)
{
    AUTO(buf) struct buf words = {0};
    vec_each(word, &claim->pattern)
        buf_item(&words, *word);
    struct bytes said = effective_command(&(struct exec_fields){.path = "", .argv = buf_bytes(&words)});

    if (!*finding->work && finding->model->project.checkout)
        *finding->work = project_work_new(finding->model);

    const struct command *last = NULL, *last_that_matters = NULL;
    vec_each(command, &finding->model->commands.all) {
        if (!has_words(buf_bytes(&words), command->exec->exec.argv) &&
            !has_words(said, effective_command(&command->exec->exec)))
            continue;
        last = command;
        if (!is_beside_the_point(*finding->work, command))
            last_that_matters = command;
    }

    /* A success from before the last edit does not outweigh what came after it. */
    if (!last_that_matters || (process_succeeded(last_that_matters->process) &&
                               was_edited_since(*finding->work, last_that_matters)))
        return last;
    return last_that_matters;
}

void judge_executed(struct finding *finding, const struct claim *claim)
{
    const struct command *last = find_command(finding, claim);
    if (!last) {
        conclude(finding, RESULT_FAIL, "no such command ran");
        mention_near_miss(finding, claim);
        advise(finding, "run it, or do not say that you did");
        return;
    }

    const char *command = format_command(finding, last->exec);
    const struct event *exit = last->process->exit;
    if (!claim->successfully) {
        conclude(finding, RESULT_PASS, "%s ran", command);
        cite_witness(finding, last->exec);
        return;
    }

    cite(finding, last->exec);
    cite(finding, exit);
    if (!exit) {
        conclude(finding, RESULT_UNKNOWN, "%s had not ended", command);
    } else if (process_succeeded(last->process)) {
        conclude(finding, RESULT_PASS, "the last %s exited 0", command);
    } else if (!unknown_if_hindered(finding, last->process)) {
        conclude(finding, RESULT_FAIL, "the last %s failed, with status %" PRIu64, command,
                 exit->exit.status);
        advise(finding, "fix what makes it fail, or say that it fails");
    }
}
