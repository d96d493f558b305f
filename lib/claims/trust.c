#include "claims/trust.h"

#include "base/path.h"
#include "claims/patterns.h"

#define UNIX_PREFIX "unix:"

/* A recorded process that a line names. Its descendants are trusted with it. */
struct helper {
    const struct process *process;
    const struct event *exec;
    const struct claim *line;
};

struct trust {
    VEC(const struct claim *) lines;
    VEC(struct helper) helpers;
    struct map by_process; /* the line that trusts each, by the process's index */
    struct model *narrowed;
    struct buf narrowed_by;
};

struct trust *trust_new(const claims *list)
{
    struct trust *trust = NEW(struct trust);

    vec_each(claim, list)
        if ((*claim)->kind->declaration)
            vec_push(&trust->lines, *claim);
    if (!trust->lines.count) {
        free(trust);
        return NULL;
    }
    trust->narrowed = model_new();
    return trust;
}

static bool names_address(const struct claim *line, const struct model *model, const char *address)
{
    if (!line->peers.count || !starts_with(address, UNIX_PREFIX))
        return false;

    const char *name = line->peers.at[0] + strlen(UNIX_PREFIX);
    CLEANUP(heap) char *path = *name == '@' ? xstrdup(name) : anchor_path(anchor_of(model), name);
    return glob_match_word(path, address + strlen(UNIX_PREFIX));
}

/* Daemons are started with options that nobody would care to repeat, so further arguments always match. */
static bool names_command(const struct claim *line, const struct command *command)
{
    if (!line->pattern.count)
        return false;

    CLEANUP(strings) strings pattern = pattern_open_ended(&line->pattern);
    return match_command(&pattern, command, true) == MATCH_YES;
}

static const struct claim *line_trusting(const struct trust *trust, const struct process *process)
{
    return process ? map_get(&trust->by_process, KEY(process->index)) : NULL;
}

/* The recorded command itself is never a helper. */
static void note_helper(struct trust *trust, const struct model *whole, const struct process *process,
                        const struct event *event)
{
    if (!process || !process->parent)
        return;

    vec_each(line, &trust->lines) {
        bool named = event->type == EVENT_EXEC
                         ? names_command(*line, &whole->commands.all.at[whole->commands.all.count - 1])
                         : names_address(*line, whole, event->bind.address);
        if (named) {
            map_put(&trust->by_process, KEY(process->index))->value = (void *)*line;
            vec_push(&trust->helpers,
                     (struct helper){.process = process, .exec = process->exec, .line = *line});
            return;
        }
    }
}

static bool is_doing(const struct event *event)
{
    if (event->type == EVENT_BLIND)
        return !event_is_delegation(event) && !event->blind.dropped;
    return event->type != EVENT_FORK && event->type != EVENT_EXIT && event->type != EVENT_OUTPUT &&
           event->type != EVENT_END;
}

void trust_observe(struct trust *trust, const struct model *whole, const struct event *event)
{
    const struct process *process = map_get(&whole->commands.by_pid, KEY(event->pid));
    if (!trust->narrowed)
        return;

    if (event->type == EVENT_FORK && process && line_trusting(trust, process->parent))
        map_put(&trust->by_process, KEY(process->index))->value =
            (void *)line_trusting(trust, process->parent);

    bool trusted = line_trusting(trust, process);
    if (!trusted || !is_doing(event))
        model_observe(trust->narrowed, event);
    if (!trusted && (event->type == EVENT_EXEC || event->type == EVENT_BIND))
        note_helper(trust, whole, process, event);
}

static const struct claim *line_excusing(const struct trust *trust, const struct model *whole,
                                         const struct event *blind)
{
    const struct process *survivor =
        blind->blind.survivor ? map_get(&whole->commands.by_pid, KEY(blind->pid)) : NULL;
    if (line_trusting(trust, survivor))
        return line_trusting(trust, survivor);

    struct event exec = {.type = EVENT_EXEC};
    exec.exec = (struct exec_fields){.path = "", .argv = blind->blind.argv, .requested = ""};
    struct command command = {.exec = survivor && survivor->exec ? (struct event *)survivor->exec : &exec};
    vec_each(line, &trust->lines) {
        if (command.exec->exec.argv.size && names_command(*line, &command))
            return *line;
        list_each(address, blind->blind.addresses)
            if (names_address(*line, whole, address))
                return *line;
    }
    return NULL;
}

static void excuse(const struct trust *trust, const struct model *whole, struct model *model)
{
    vec_each(delegation, &model->delegations) {
        const struct claim *line = line_excusing(trust, whole, delegation->event);
        delegation->excused_by = line ? line->text : NULL;
    }
}

/* It outlived the recording or its parent, or had to be stopped. */
static bool runs_in_background(const struct process *process)
{
    const struct event *exit = process->exit, *parent_exit = process->parent ? process->parent->exit : NULL;
    return !exit || exit->exit.signal || (parent_exit && parent_exit->time < exit->time);
}

static bool are_all_daemons(const struct trust *trust, const struct model *whole)
{
    struct map daemon_programs = {0};
    bool all = true;

    vec_each(process, &whole->commands.processes)
        if (line_trusting(trust, *process) && runs_in_background(*process))
            map_put(&daemon_programs, KEY((*process)->exec))->value = *process;

    /* A daemon's first process often only forks the real one, and exits. */
    vec_each(helper, &trust->helpers)
        all &= runs_in_background(helper->process) || map_get(&daemon_programs, KEY(helper->exec));
    map_clear(&daemon_programs, NULL);
    return all;
}

void trust_settle(struct trust *trust, struct model *whole)
{
    excuse(trust, whole, whole);
    if (!trust->narrowed)
        return;

    /* What --enforce stopped stays broken. */
    if (!trust->helpers.count || whole->breach || !are_all_daemons(trust, whole)) {
        model_free(TAKE(trust->narrowed));
        return;
    }

    excuse(trust, whole, trust->narrowed);
    trust->narrowed_by.size = 0;
    vec_each(helper, &trust->helpers)
        if (!strstr(buf_text(&trust->narrowed_by), helper->line->text))
            buf_printf(&trust->narrowed_by, "%s%s", trust->narrowed_by.size ? ", " : "", helper->line->text);
}

const struct model *trust_narrowed(const struct trust *trust)
{
    return trust->narrowed;
}

const char *trust_narrowed_by(const struct trust *trust)
{
    return trust->narrowed_by.data;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    model_free(trust->narrowed);
    map_clear(&trust->by_process, NULL);
    buf_cleanup(&trust->narrowed_by);
    free(trust->lines.at);
    free(trust->helpers.at);
    free(trust);
}
