/*
 * The choice is made before anything runs, and is a thread of the pack. The process of the replay that gets
 * that thread's readings is the one that is debugged, whatever the order in which parallel jobs start.
 */
#include "run/replay/debuggee.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/cause/failure.h"
#include "judge/hang/wait_chain.h"
#include "sys/processes.h"

#define LISTED_PROGRAMS 12
#define LISTED_PIDS 8
#define SHOWN_COMMAND_LENGTH 100

enum debuggee_rank {
    RANK_OTHER,
    RANK_FAILED,
    RANK_CRASHED_ASIDE, /* the run succeeded, or failed for another reason */
    RANK_CULPRIT,       /* of a failure or a hang */
    RANK_CRASHED_SUSPECT,
    RANK_CRASHED_CULPRIT,
};

static bool has_crashed(const struct process *process)
{
    return process->exit && signal_is_crash(process->exit->exit.signal);
}

/* A harness often reports a crash in its own words, and goes on with other tests. So it gets the blame. */
static bool has_crashed_under(const struct process *process, const struct process_node *culprit)
{
    for (const struct process *above = process->parent; above && has_crashed(process); above = above->parent)
        if (above == culprit->process)
            return true;
    return false;
}

/* The process at the end of the wait chain of a run that hung, or NULL. */
static const struct process *find_hung(const struct model *model)
{
    AUTO(wait_chain) struct wait_chain chain = {0};
    if (!model->end || end_reason_of(model->end->end.reason) == END_REASON_FINISHED)
        return NULL;

    wait_chain_find(&chain, model);
    if (!chain.links.count)
        return NULL;
    const struct dumped_thread *thread = chain.links.at[chain.links.count - 1].thread;
    return map_get(&model->commands.by_pid, KEY(model->thread_dump.processes.at[thread->process].pid));
}

static enum debuggee_rank rank_of(const struct process *process, const struct failure *failure,
                                  const struct process *hung)
{
    if (process == hung)
        return RANK_CULPRIT;
    if (failure->culprit && process == failure->culprit->process)
        return has_crashed(process) ? RANK_CRASHED_CULPRIT : RANK_CULPRIT;
    if (failure->culprit && has_crashed_under(process, failure->culprit))
        return RANK_CRASHED_SUSPECT;
    if (has_crashed(process))
        return RANK_CRASHED_ASIDE;
    return process_failed(process) ? RANK_FAILED : RANK_OTHER;
}

static size_t take_turn(struct map *turns, uint32_t pid)
{
    size_t *count = map_make(turns, KEY(pid), sizeof(*count));

    return (*count)++;
}

void debuggees_list(debuggees *list, const struct model *model)
{
    AUTO(process_tree) struct process_tree tree = {0};
    AUTO(map) struct map program_turns = {0};
    AUTO(map) struct map process_turns = {0};
    AUTO_FREE bool *has_program = xcalloc(model->commands.processes.count + 1, sizeof(*has_program));

    process_tree_init(&tree, model);
    struct failure failure = find_failure(&tree);
    const struct process *hung = find_hung(model);

    vec_each(command, &model->commands.all) {
        const struct process *process = command->process;
        struct debuggee program = {.pid = process->pid,
                                   .is_last = command->exec == process->exec,
                                   .turn = take_turn(&program_turns, process->pid)};

        program.rank = program.is_last ? rank_of(process, &failure, hung) : RANK_OTHER;
        event_keep(&program.exec, command->exec);
        vec_push(list, program);
        has_program[process->index] = true;
    }

    vec_each(item, &model->commands.processes) {
        const struct process *process = *item;
        struct debuggee forked = {.pid = process->pid,
                                  .only_forked = true,
                                  .is_last = true,
                                  .turn = take_turn(&process_turns, process->pid),
                                  .rank = rank_of(process, &failure, hung)};
        if (has_program[process->index] || !process->exec)
            continue;

        event_keep(&forked.exec, process->exec);
        vec_push(list, forked);
    }
}

/* Matching. */

static bool is_pid(const char *wanted)
{
    return *wanted && !wanted[strspn(wanted, "0123456789")];
}

static bool has_path(const struct debuggee *debuggee, const globs *pattern, const char *name)
{
    AUTO_FREE char *path =
        path_absolute(*debuggee->exec->exec.directory ? debuggee->exec->exec.directory : "/", name);

    return *name && globs_match(pattern, path);
}

/* A name is compared with the last component of each of the program's names, and a path with the whole. */
static bool matches(const struct debuggee *debuggee, const char *wanted, const globs *pattern)
{
    const struct exec_fields *exec = &debuggee->exec->exec;
    const char *names[] = {exec->path, exec->requested, list_shift(&(struct bytes[]){exec->argv}[0]),
                           list_shift(&(struct bytes[]){exec->interpreter}[0])};

    if (!*wanted)
        return debuggee->rank > RANK_FAILED;
    if (is_pid(wanted))
        return debuggee->is_last && debuggee->pid == strtoull(wanted, NULL, 10);

    for (size_t i = 0; i < LENGTH(names); i++)
        if (strchr(wanted, '/') ? has_path(debuggee, pattern, names[i])
                                : glob_match_word(wanted, path_basename(names[i])))
            return true;
    return false;
}

static void list_programs(const debuggees *list, struct buf *out)
{
    AUTO(set) struct map seen = {0};

    /* The last programs of a run are its tests, and the first are its build. */
    for (size_t i = list->count; i--;) {
        const struct exec_fields *exec = &list->at[i].exec->exec;
        const char *name = path_basename(*exec->requested ? exec->requested : exec->path);

        if (!list->at[i].only_forked && set_add(&seen, bytes_of(name)) &&
            seen.entries.count <= LISTED_PROGRAMS)
            buf_printf(out, "%s%.64s (pid %u)", out->size ? ", " : "", name, list->at[i].pid);
    }
    if (seen.entries.count > LISTED_PROGRAMS)
        buf_printf(out, " and %zu more", seen.entries.count - LISTED_PROGRAMS);
}

static const struct pack_thread *find_in_pack(const struct debuggee *debuggee, const struct pack *pack)
{
    size_t turn = 0;

    /* Only a thread that an exec has made has the keys of a program. */
    vec_each(thread, &pack->threads) {
        bool is_program = (*thread)->program || (*thread)->arguments;

        if ((uint32_t)(*thread)->tid == debuggee->pid && is_program != debuggee->only_forked &&
            turn++ == debuggee->turn)
            return *thread;
    }
    return NULL;
}

static void describe_choice(const struct debuggee *chosen, const pids *others, struct buf *out)
{
    AUTO(buf) struct buf command = {0};

    text_words(&command, chosen->exec->exec.argv);
    buf_printf(out, "gdb starts when the replay comes to process %u, %s", chosen->pid,
               chosen->only_forked ? "a fork of " : "");
    text_abridge(out, buf_bytes(&command), SHOWN_COMMAND_LENGTH);
    for (size_t i = 0; i < MIN(others->count, LISTED_PIDS); i++)
        buf_printf(out, "%s%d", i ? ", " : "; --gdb=PID chooses another that matches: ", others->at[i]);
    if (others->count > LISTED_PIDS)
        buf_printf(out, " and %zu more", others->count - LISTED_PIDS);
}

const struct pack_thread *debuggees_choose(const debuggees *list, const char *wanted, const struct pack *pack,
                                           void (*tell)(const char *message))
{
    AUTO(globs) globs pattern = {0};
    AUTO(pids) pids others = {0};
    AUTO(buf) struct buf text = {0};
    const struct debuggee *chosen = NULL;

    if (strchr(wanted, '/'))
        globs_add(&pattern, pack->start->pack.directory, wanted);
    vec_each(debuggee, list)
        if (matches(debuggee, wanted, &pattern) && (!chosen || debuggee->rank > chosen->rank))
            chosen = debuggee;

    /* A shell or a wrapper that only started another program in its place is of no interest. */
    vec_each(debuggee, list)
        if (!chosen && !*wanted && debuggee->is_last && debuggee->pid == list->at[0].pid)
            chosen = debuggee;

    if (!chosen) {
        list_programs(list, &text);
        if (text.size)
            error_set(0, "the recording has no %s '%s'; its programs, the latest first, are %s",
                      is_pid(wanted) ? "process" : "program that matches", wanted, buf_text(&text));
        else
            error_set(0, "the recording has no program to debug");
        return NULL;
    }

    const struct pack_thread *thread = find_in_pack(chosen, pack);
    if (!thread) {
        error_set(0, "process %u is not in the pack", chosen->pid);
        return NULL;
    }

    vec_each(debuggee, list)
        if (*wanted && debuggee->pid != chosen->pid && debuggee->is_last && !debuggee->only_forked &&
            matches(debuggee, wanted, &pattern))
            vec_push(&others, (pid_t)debuggee->pid);
    describe_choice(chosen, &others, &text);
    tell(buf_text(&text));
    return thread;
}

void debuggees_cleanup(debuggees *list)
{
    vec_each(debuggee, list)
        free(debuggee->exec);
    free(list->at);
}
