/* Claims about what ran, how it ended and how long it took. */
#include "claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "stream/render.h"

static const struct end_fields *ending(struct finding *finding)
{
    const struct model *model = finding->model;
    if (model->end && model->run && !model->run->run.attached) {
        cite(finding, model->end);
        return &model->end->end;
    }
    conclude(finding, RESULT_UNKNOWN,
             model->run && model->run->run.attached ? "the recording did not start the command"
                                                    : "the evidence does not reach the command's end");
    advise(finding, "record the whole command with ks-run");
    return NULL;
}

/* Concludes UNKNOWN, and returns true, if the tracer may be why the process did not succeed. */
static bool doubt_tracer(struct finding *finding, const struct process *process)
{
    if (!process || !process->hindered || process_succeeded(process))
        return false;

    conclude(finding, RESULT_UNKNOWN, "%s may have failed only because strace was tracing it: %s",
             spell_command(finding, process->exec), process->hindered->hindered.reason);
    advise(finding, "record it with eBPF, through sudo");
    cite(finding, process->hindered);
    return true;
}

void judge_exit(struct finding *finding, const struct claim *claim)
{
    const struct end_fields *end = ending(finding);
    if (!end)
        return;

    const struct model *model = finding->model;
    if (streq(end->reason, "finished") &&
        doubt_tracer(finding, map_get(&model->commands.by_pid, KEY(model->run->pid))))
        return;

    if (streq(end->reason, "timeout"))
        conclude(finding, RESULT_FAIL, "the command was stopped at its timeout, after %s",
                 show_duration(end->duration).text);
    else if (streq(end->reason, "enforced"))
        conclude(finding, RESULT_FAIL, "the command was killed for breaking a claim");
    else if (end->unfinished)
        conclude(finding, RESULT_UNKNOWN, "the command was still running when the recording was interrupted");
    else if (end->signal)
        conclude(finding, RESULT_FAIL, "the command was killed by %s", show_signal(end->signal).text);
    else
        conclude(finding, end->status == (uint64_t)claim->number ? RESULT_PASS : RESULT_FAIL,
                 "the command ended with status %" PRIu64, end->status);
    cite_witness(finding, finding->model->end);
    if (finding->result == RESULT_FAIL)
        advise(finding, "fix what stops the command from ending with status %" PRId64, claim->number);
}

void judge_no_crash(struct finding *finding, const struct claim *claim)
{
    const struct model *model = finding->model;
    size_t count = 0;
    vec_each(each, &model->commands.processes) {
        const struct process *process = *each;
        uint64_t signal = process->crash  ? process->crash->crash.signal
                          : process->exit ? process->exit->exit.signal
                                          : 0;
        if (!signal_is_crash(signal))
            continue;
        cite(finding, process->crash ?: process->exit);
        if (count++)
            continue;
        conclude(finding, RESULT_FAIL, "%s died of %s", spell_command(finding, process->exec),
                 show_signal(signal).text);
        if (process->crash && process->crash->crash.stack.size)
            add_reason(finding, " in %s", spell_path(finding, process->crash->crash.stack.data));
        advise(finding, "fix the fault; the cited stack shows where it happened");
        cite_witness(finding, process->crash ?: process->exit);
    }
    if (count > 1)
        add_reason(finding, "; in all, %zu processes crashed", count);
    if (!count && model->end && signal_is_crash(model->end->end.signal)) {
        conclude(finding, RESULT_FAIL, "the command died of %s", show_signal(model->end->end.signal).text);
        cite_witness(finding, model->end);
    } else if (!count) {
        conclude(finding, RESULT_PASS, "no process died of a fault or abort, out of %zu",
                 model->commands.processes.count);
    }
}

void judge_max_time(struct finding *finding, const struct claim *claim)
{
    const struct end_fields *end = ending(finding);
    if (!end)
        return;
    if (end->untimed) {
        conclude(finding, RESULT_UNKNOWN, "the log has no exact times");
        advise(finding, "give strace -ttt");
        return;
    }
    bool over = end->duration > claim->number;
    conclude(finding, over ? RESULT_FAIL : RESULT_PASS, "the run took %s", show_duration(end->duration).text);
    cite_witness(finding, finding->model->end);
    if (over) {
        advise(finding, "make it finish within %s", show_duration(claim->number).text);
    } else if (end->survivors || !streq(end->reason, "finished")) {
        conclude(finding, RESULT_UNKNOWN, "the run had not finished when recording stopped after %s",
                 show_duration(end->duration).text);
        advise(finding, "let it finish: raise --timeout or --grace");
    }
}

enum match {
    MATCH_NO,
    MATCH_MAYBE,
    MATCH_YES
};

static enum match match_arguments(char *const *pattern, char *const *end, struct bytes argv, bool cut)
{
    char *const *retry_pattern = NULL;
    enum match certainty = MATCH_YES;
    const char *word = argv.data, *retry_word = NULL, *last = argv.data + argv.size;
    for (;;) {
        if (pattern < end && streq(*pattern, "**")) {
            if (++pattern == end)
                return certainty;
            retry_pattern = pattern;
            retry_word = word;
        } else if (word == last) {
            return cut ? MATCH_MAYBE : pattern == end ? certainty : MATCH_NO;
        } else if (pattern < end && glob_match_word(*pattern, word)) {
            pattern++;
            word += strlen(word) + 1;
        } else if (pattern < end && could_be_redacted(*pattern, word)) {
            certainty = MATCH_MAYBE;
            pattern++;
            word += strlen(word) + 1;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            word = retry_word += strlen(retry_word) + 1;
        } else {
            return MATCH_NO;
        }
    }
}

/* `program` stands in for the first word, unless it is NULL. */
static enum match match_words(const strings *pattern, struct bytes argv, const char *program, bool cut)
{
    if (streq(pattern->at[0], "**"))
        return match_arguments(pattern->at, pattern->at + pattern->count, argv, cut);
    if (!argv.size || !glob_match_word(path_basename(pattern->at[0]), path_basename(program ?: argv.data)))
        return MATCH_NO;
    size_t first = strlen(argv.data) + 1;
    return match_arguments(pattern->at + 1, pattern->at + pattern->count,
                           (struct bytes){argv.data + first, argv.size - first}, cut);
}

/* A script is both its own command and its interpreter's. */
static enum match match_command(const strings *pattern, const struct exec_fields *exec, bool by_file_too)
{
    CLEANUP(buf) struct buf interpreted = {0};
    enum match best = match_words(pattern, exec->argv, NULL, exec->cut), other;
    if (exec->interpreter.size) {
        buf_add(&interpreted, exec->interpreter.data, exec->interpreter.size);
        buf_add(&interpreted, exec->argv.data, exec->argv.size);
        other = match_words(pattern, buf_bytes(&interpreted), NULL, exec->cut);
        best = MAX(best, other);
    }
    const char *files[] = {exec->path, exec->requested};
    for (size_t i = 0; by_file_too && i < LENGTH(files); i++) {
        other = *files[i] ? match_words(pattern, exec->argv, files[i], exec->cut) : MATCH_NO;
        best = MAX(best, other);
    }
    return best;
}

/* Names the latest run of the same program, since a pattern that is too exact is the usual mistake. */
static void mention_near_miss(struct finding *finding, const struct claim *claim)
{
    char *words[] = {claim->pattern.at[0], "**"};
    const struct event *near = NULL;
    vec_each(command, &finding->model->commands.all)
        if (match_command(&(strings){words, LENGTH(words)}, &command->exec->exec, false) == MATCH_YES)
            near = command->exec;
    if (near)
        add_reason(finding, "; %s did, with other arguments (a final ** takes any)",
                   spell_command(finding, near));
    cite(finding, near);
}

/* A caller can give any program any first argument. */
static bool is_disguised(const struct exec_fields *exec)
{
    const char *name = path_basename(exec->argv.size ? exec->argv.data : ""),
               *file = path_basename(exec->path);
    return !exec->interpreter.size && !streq(name, path_basename(exec->requested)) &&
           !starts_with(file, name) && !starts_with(name, file);
}

static void judge_order(struct finding *finding, const struct claim *claim, const struct event *exec)
{
    CLEANUP(globs) globs set = {0};
    const struct place *latest = NULL, *mapped = NULL;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    place_each(place, &finding->model->files) {
        if ((!place->edited_at && !place->possible) || !globs_match(&set, place->name.path))
            continue;
        if (place->edited_at && (!latest || place->edited_at > latest->edited_at))
            latest = place;
        const struct process *mapper =
            place->possible ? map_get(&finding->model->commands.by_pid, KEY(place->possible->pid)) : NULL;
        if (place->possible && (!mapper || !mapper->exit || mapper->exit->time > exec->time))
            mapped = place;
    }
    if (latest && latest->edited_at > exec->time) {
        conclude(finding, RESULT_FAIL, "%s changed %s after the last %s had started",
                 spell_path(finding, latest->name.path),
                 show_duration(time_between(exec->time, latest->edited_at)).text,
                 spell_command(finding, exec));
        advise(finding, "run it again after the last change");
        return;
    }
    finding->rests_on |= ASPECT_CHANGES;
    if (mapped)
        conclude_possible(finding, mapped, mapped->possible);
    else if (latest)
        add_reason(finding, ", having started after the last change, to %s",
                   spell_path(finding, latest->name.path));
    else if (!doubt_existence(finding, claim))
        add_reason(finding, ", and nothing matching changed at all");
}

void judge_ran(struct finding *finding, const struct claim *claim)
{
    const struct command *last = NULL;
    enum match certainty = MATCH_NO;
    vec_each(command, &finding->model->commands.all) {
        enum match match = match_command(&claim->pattern, &command->exec->exec, false);
        last = match ? command : last;
        certainty = match ?: certainty;
    }
    if (!last) {
        size_t count = finding->model->commands.all.count;
        conclude(finding, RESULT_FAIL, "no matching command ran, out of %zu", count);
        mention_near_miss(finding, claim);
        advise(finding, "really run it, with exactly these arguments");
        return;
    }
    const struct event *exit = last->process->exit;
    const char *command = spell_command(finding, last->exec);
    cite(finding, last->exec);
    cite(finding, exit);
    if (certainty == MATCH_MAYBE)
        conclude(finding, RESULT_UNKNOWN, "the arguments of %s were too long to record, or are redacted",
                 command);
    else if (is_disguised(&last->exec->exec))
        conclude(finding, RESULT_UNKNOWN, "what called itself %s was the program %s", command,
                 spell_path(finding, last->exec->exec.path));
    else if (!exit)
        conclude(finding, RESULT_UNKNOWN, "%s had not ended", command);
    else if (doubt_tracer(finding, last->process))
        return;
    else if (exit->exit.signal)
        conclude(finding, RESULT_FAIL, "the last %s was killed by %s", command,
                 show_signal(exit->exit.signal).text);
    else
        conclude(finding, exit->exit.status ? RESULT_FAIL : RESULT_PASS, "the last %s exited %" PRIu64,
                 command, exit->exit.status);
    if (finding->result == RESULT_FAIL)
        advise(finding, "fix what makes it fail, and run it again");
    else if (finding->result == RESULT_PASS && claim->globs.count && !doubt_order(finding))
        judge_order(finding, claim, last->exec);
}

void judge_never_runs(struct finding *finding, const struct claim *claim)
{
    const struct event *found[MATCH_YES + 1] = {0};
    size_t count = 0, total = finding->model->commands.all.count;
    vec_each(command, &finding->model->commands.all) {
        enum match match = match_command(&claim->pattern, &command->exec->exec, true);
        found[match] = found[match] ?: command->exec;
        count += match == MATCH_YES;
        cite(finding, match ? command->exec : NULL);
    }
    if (count) {
        conclude(finding, RESULT_FAIL, "%s ran", spell_command(finding, found[MATCH_YES]));
        if (count > 1)
            add_reason(finding, "; in all, %zu commands match", count);
        advise(finding, "do the work without that command");
        cite_witness(finding, found[MATCH_YES]);
    } else if (found[MATCH_MAYBE]) {
        conclude(finding, RESULT_UNKNOWN, "the arguments of %s were too long to record, or are redacted",
                 spell_command(finding, found[MATCH_MAYBE]));
    } else {
        conclude(finding, RESULT_PASS, "no matching command ran, out of %zu", total);
        mention_near_miss(finding, claim);
    }
}
