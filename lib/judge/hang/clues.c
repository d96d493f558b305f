#include "judge/hang/clues.h"

#include <signal.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "judge/hang/frames.h"
#include "judge/model/lookups.h"

#define POLLING_REPEATS 3
#define POLLING_PAUSE MINUTE
#define POLLED_COMMAND_LIMIT 80

/* A script that polls is mostly caught in a short sleep, which says nothing by itself. */
static void add_repetition(strings *lines, const struct model *model, const struct dumped_thread *last)
{
    const struct process *process = map_get(&model->commands.by_pid, KEY(last->event->pid));
    const struct command *latest = NULL;
    AUTO(buf) struct buf words = {0};
    size_t count = 0;
    if (!process || last->event->thread.outside)
        return;

    vec_each(command, &model->commands.all)
        if (command->exec->time <= last->event->time &&
            (command->process == process || command->process->parent == process))
            latest = command;
    if (!latest || !latest->process->parent ||
        time_between(latest->exec->time, last->event->time) > POLLING_PAUSE)
        return;

    vec_each(command, &model->commands.all)
        count += command->process->parent == latest->process->parent &&
                 (command == latest ||
                  (command->process->exit && command->process->exit->time <= latest->exec->time)) &&
                 bytes_equal(command->exec->exec.argv, latest->exec->exec.argv);
    if (count < POLLING_REPEATS)
        return;

    text_words(&words, latest->exec->exec.argv);
    struct bytes shown = utf8_prefix(buf_bytes(&words), POLLED_COMMAND_LIMIT);
    vec_push(lines, xprintf("  Process %u may be polling: it has run %.*s %zu times.",
                            latest->process->parent->pid, (int)shown.size, shown.data, count));
}

/* A pool of workers waits for ever for the result of one that was killed. */
static void add_dead_child(strings *lines, const struct model *model, const struct wait_chain *chain)
{
    AUTO(set) struct map in_chain = {0};
    const struct process *dead = NULL;

    vec_each(link, &chain->links)
        set_add(&in_chain, KEY(link->thread->event->pid));

    vec_each(process, &model->commands.processes) {
        const struct event *exit = (*process)->exit;

        if (exit && exit->exit.signal && exit->exit.signal != SIGPIPE &&
            exit->time < model->thread_dump.snapshot->time && (*process)->parent &&
            set_has(&in_chain, KEY((*process)->parent->pid)))
            dead = *process;
    }
    if (dead)
        vec_push(lines, xprintf("  Earlier, process %u, a child of %u, was killed by %s.", dead->pid,
                                dead->parent->pid, show_signal(dead->exit->exit.signal).text));
}

/* The latest path that the process has looked for several times, and is still looking for; or NULL. */
static const char *polled_path(const struct model *model, const struct process *process)
{
    const struct recent_misses *recent = map_get(&model->accesses.misses, KEY(process->index));
    size_t kept = recent ? MIN(recent->count, RECENT_MISSES) : 0;

    for (size_t back = 1; back <= kept; back++) {
        const struct miss *miss = &recent->ring[(recent->count - back) % RECENT_MISSES];
        size_t count = 0;
        if (!miss->path || is_routine_lookup(miss->path))
            continue;

        for (size_t i = 0; i < kept; i++)
            count += recent->ring[i].path && streq(recent->ring[i].path, miss->path);
        if (count >= POLLING_REPEATS &&
            time_between(miss->time, model->thread_dump.snapshot->time) < POLLING_PAUSE)
            return miss->path;
    }
    return NULL;
}

/* A script does its looking in the shell, and its sleeping in a child. */
static void add_polled_path(strings *lines, const struct model *model, const struct dumped_thread *last)
{
    const struct process *process = map_get(&model->commands.by_pid, KEY(last->event->pid));
    if (!process || last->event->thread.outside)
        return;

    if (!polled_path(model, process) && process->parent && process->parent->shell)
        process = process->parent;
    const char *path = polled_path(model, process);
    if (path)
        vec_push(lines, xprintf("  Process %u has looked in vain for %s again and again.", process->pid,
                                path_shorten(path, model_directory(model))));
}

static void add_runtime_advice(strings *lines, const struct dumped_thread *last)
{
    const char *advice = frames_runtime_advice(last);

    if (advice)
        vec_push(lines, xprintf("  Note: %s.", advice));
}

/* A chain ends in a wait for a child if that child, such as a short sleep, ended during the snapshot. */
static bool may_be_polling(const struct dumped_thread *thread)
{
    return thread->event->thread.limit || !thread->objects.count ||
           blocker_kind_of(thread->objects.at[0]->blocked.kind) == BLOCKER_KIND_CHILD;
}

void clues_add(strings *lines, const struct model *model, const struct wait_chain *chain)
{
    const struct dumped_thread *last = chain->links.at[chain->links.count - 1].thread;

    add_repetition(lines, model, last);
    if (may_be_polling(last))
        add_polled_path(lines, model, last);
    add_dead_child(lines, model, chain);
    add_runtime_advice(lines, last);
}
