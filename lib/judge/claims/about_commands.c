/* Claims about what ran, how it ended and how long it took: exit, no-crash, max-time and ran. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "judge/claims/matches.h"
#include "judge/claims/patterns.h"
#include "judge/claims/typos.h"

/* Returns how the recorded command ended. If the evidence does not say, this concludes UNKNOWN and returns
 * NULL. */
static const struct end_fields *find_end(struct finding *finding)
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

void judge_exit(struct finding *finding, const struct claim *claim)
{
    const struct end_fields *end = find_end(finding);
    if (!end)
        return;

    const struct model *model = finding->model;
    if (end_reason_of(end->reason) == END_REASON_FINISHED &&
        unknown_if_hindered(finding, map_get(&model->commands.by_pid, KEY(model->run->pid))))
        return;

    if (end->stalled)
        conclude(finding, RESULT_FAIL, "the command was stopped after %s without progress",
                 show_duration(end->stalled).text);
    else if (end_reason_of(end->reason) == END_REASON_TIMEOUT)
        conclude(finding, RESULT_FAIL, "the command was stopped at its timeout, after %s",
                 show_duration(end->duration).text);
    else if (end_reason_of(end->reason) == END_REASON_ENFORCED)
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

/* Returns the signal that the process died of, or 0. */
static uint64_t fatal_signal(const struct process *process)
{
    if (process->crash)
        return process->crash->crash.signal;
    return process->exit ? process->exit->exit.signal : 0;
}

static void conclude_crashed(struct finding *finding, const struct process *process)
{
    conclude(finding, RESULT_FAIL, "%s died of %s", format_command(finding, process->exec),
             show_signal(fatal_signal(process)).text);
    if (process->crash && process->crash->crash.stack.size)
        add_reason(finding, " in %s", format_path(finding, process->crash->crash.stack.data));
    advise(finding, "fix the fault; the cited stack shows where it happened");
    cite_witness(finding, process->crash ?: process->exit);
}

void judge_no_crash(struct finding *finding, const struct claim *claim)
{
    const struct model *model = finding->model;
    const struct process *hindered = NULL;
    size_t count = 0;

    vec_each(each, &model->commands.processes) {
        const struct process *process = *each;
        if (!signal_is_crash(fatal_signal(process)))
            continue;
        if (process->hindered) {
            hindered = process;
            continue;
        }

        cite(finding, process->crash ?: process->exit);
        if (!count)
            conclude_crashed(finding, process);
        count++;
    }

    if (count > 1)
        add_reason(finding, "; in all, %zu processes crashed", count);
    if (count || unknown_if_hindered(finding, hindered))
        return;

    if (model->end && signal_is_crash(model->end->end.signal)) {
        conclude(finding, RESULT_FAIL, "the command died of %s", show_signal(model->end->end.signal).text);
        cite_witness(finding, model->end);
    } else {
        conclude(finding, RESULT_PASS, "no process died of a fault or abort, out of %zu",
                 model->commands.processes.count);
    }
}

/* Whether the evidence names the processes that outlived the recording, and all are trusted daemons. */
static bool all_survivors_trusted(struct finding *finding)
{
    bool any = false;

    vec_each(delegation, &finding->model->delegations) {
        if (!delegation->event->blind.survivor)
            continue;
        if (!delegation->excused_by)
            return false;
        note_trusts_lines(finding, delegation->excused_by);
        any = true;
    }
    if (any)
        finding->needs_complete |= ASPECT_COMMANDS;
    return any;
}

/* The duration of a recording with survivors includes the --grace period, in which only they ran. This leaves
 * it out. */
static int64_t time_to_last_exit(const struct model *model)
{
    int64_t last = model->run->time;
    vec_each(process, &model->commands.processes)
        if ((*process)->exit)
            last = MAX(last, (*process)->exit->time);
    return time_between(model->run->time, last);
}

void judge_max_time(struct finding *finding, const struct claim *claim)
{
    const struct end_fields *end = find_end(finding);
    if (!end)
        return;

    if (end->untimed) {
        conclude(finding, RESULT_UNKNOWN, "the log has no exact times");
        advise(finding, "give strace -ttt");
        return;
    }

    bool unfinished = end->survivors && !all_survivors_trusted(finding);
    int64_t duration = end->survivors && !unfinished ? time_to_last_exit(finding->model) : end->duration;
    bool over = duration > claim->number;

    conclude(finding, over ? RESULT_FAIL : RESULT_PASS, "the run took %s", show_duration(duration).text);
    cite_witness(finding, finding->model->end);
    if (over) {
        advise(finding, "make it finish within %s", show_duration(claim->number).text);
    } else if (unfinished || end_reason_of(end->reason) != END_REASON_FINISHED) {
        conclude(finding, RESULT_UNKNOWN, "the run had not finished when recording stopped after %s",
                 show_duration(end->duration).text);
        advise(finding, "let it finish: raise --timeout or --grace");
    }
}

/* Returns the last command that begins with the first `count` words of the claim's pattern, or NULL. */
static const struct event *last_beginning_with(const struct finding *finding, const struct claim *claim,
                                               size_t count)
{
    AUTO(strings) strings pattern = {0};
    for (size_t i = 0; i < MIN(count, claim->pattern.count); i++)
        strings_add(&pattern, claim->pattern.at[i]);
    strings_add(&pattern, "**");

    const struct event *last = NULL;
    vec_each(command, &finding->model->commands.all)
        if (match_command(&pattern, command) == MATCH_YES)
            last = command->exec;
    return last;
}

void mention_near_miss(struct finding *finding, const struct claim *claim)
{
    /* The same subcommand is nearer than the same program. */
    const struct event *near =
        last_beginning_with(finding, claim, 2) ?: last_beginning_with(finding, claim, 1);

    /* The words of an agent are no pattern, and take further arguments anyway. */
    bool takes_more = strings_contain(&claim->pattern, "**") || streq(claim->kind->name, "executed");
    if (near)
        add_reason(finding, "; %s did, with other arguments%s", format_command(finding, near),
                   takes_more ? "" : " (a final ** takes any)");
    cite(finding, near);
}

/* Whether argv[0] has nothing to do with the program's file. The caller of exec can set it to anything. */
static bool is_disguised(const struct exec_fields *exec)
{
    const char *name = path_basename(exec->argv.size ? exec->argv.data : "");
    const char *file = path_basename(exec->path);

    return !exec->interpreter.size && !streq(name, path_basename(exec->requested)) &&
           !starts_with(file, name) && !starts_with(name, file);
}

/* Whether the process behind the path's possible change, such as a shared mapping, may have lived past
 * `time`. */
static bool may_change_after(const struct model *model, const struct path_node *node, int64_t time)
{
    if (!node->possible_change)
        return false;

    const struct process *process = map_get(&model->commands.by_pid, KEY(node->possible_change->pid));
    return !process || !process->exit || process->exit->time > time;
}

/* Judges the "after GLOB..." part of a `ran` claim that has passed so far. `exec` started the command. */
static void judge_order(struct finding *finding, const struct claim *claim, const struct event *exec)
{
    AUTO(globs) globs set = {0};
    const struct path_node *latest = NULL, *maybe_later = NULL;

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if ((!node->edited_at && !node->possible_change) || !path_node_matches(&set, node, ACCESS_CHANGE))
            continue;

        if (node->edited_at && (!latest || node->edited_at > latest->edited_at))
            latest = node;
        if (may_change_after(finding->model, node, exec->time))
            maybe_later = node;
    }

    if (latest && latest->edited_at > exec->time) {
        conclude(finding, RESULT_FAIL, "%s changed %s after the last %s had started",
                 format_path(finding, latest->name.path),
                 show_duration(time_between(exec->time, latest->edited_at)).text,
                 format_command(finding, exec));
        advise(finding, "run it again after the last change");
        return;
    }

    finding->needs_complete |= ASPECT_CHANGES;
    if (maybe_later) {
        conclude_possible_change(finding, maybe_later, maybe_later->possible_change);
        return;
    }
    if (unknown_if_typo(finding, claim, ACCESS_CHANGE, GLOBS_INCLUDING) ||
        unknown_if_too_shallow(finding, claim, ACCESS_CHANGE, GLOBS_INCLUDING, exec->time) ||
        (!latest && unknown_if_never_existed(finding, claim)))
        return;

    if (latest)
        add_reason(finding, ", having started after the last change, to %s",
                   format_path(finding, latest->name.path));
    else
        add_reason(finding, ", and nothing matching changed at all");
    mention_unmatched(finding, claim);
}

/* The last matching command to start normally decides. But an earlier one that was still running at that time
 * is not superseded by it, and decides if it did not succeed. */
static const struct command *deciding_command(const struct finding *finding, const struct claim *claim,
                                              const struct command *last)
{
    if (!process_succeeded(last->process))
        return last;

    for (const struct command *command = finding->model->commands.all.at; command < last; command++) {
        const struct event *exit = command->process->exit;
        bool overlaps = !exit || exit->time > last->exec->time;
        if (overlaps && !process_succeeded(command->process) &&
            match_command(&claim->pattern, command) != MATCH_NO)
            return command;
    }
    return last;
}

void judge_ran(struct finding *finding, const struct claim *claim)
{
    const struct command *last = NULL;
    vec_each(command, &finding->model->commands.all)
        if (match_command(&claim->pattern, command) != MATCH_NO)
            last = command;
    if (!last) {
        size_t count = finding->model->commands.all.count;
        conclude(finding, RESULT_FAIL, "no matching command ran, out of %zu", count);
        mention_near_miss(finding, claim);
        advise(finding, "really run it, with exactly these arguments");
        return;
    }

    last = deciding_command(finding, claim, last);
    enum match certainty = match_command(&claim->pattern, last);
    const struct event *exit = last->process->exit;
    const char *command = format_command(finding, last->exec);
    cite(finding, last->exec);
    cite(finding, exit);

    if (certainty == MATCH_MAYBE)
        conclude(finding, RESULT_UNKNOWN, "the arguments of %s were too long to record, or are redacted",
                 command);
    else if (is_disguised(&last->exec->exec))
        conclude(finding, RESULT_UNKNOWN, "what called itself %s was the program %s", command,
                 format_path(finding, last->exec->exec.path));
    else if (!exit)
        conclude(finding, RESULT_UNKNOWN, "%s had not ended", command);
    else if (unknown_if_hindered(finding, last->process))
        return;
    else if (exit->exit.signal)
        conclude(finding, RESULT_FAIL, "the last %s was killed by %s", command,
                 show_signal(exit->exit.signal).text);
    else
        conclude(finding, exit->exit.status ? RESULT_FAIL : RESULT_PASS, "the last %s exited %" PRIu64,
                 command, exit->exit.status);

    if (finding->result == RESULT_FAIL)
        advise(finding, "fix what makes it fail, and run it again");
    else if (finding->result == RESULT_PASS && claim->globs.count && !unknown_if_unordered(finding))
        judge_order(finding, claim, last->exec);
}
