/*
 * Puts the activity of trusted daemons out of scope. There are two cases.
 *
 * A daemon outside the recording, or a process that survives it, shows as a blind spot that names it (struct
 * delegation). A `trusts` line that matches excuses that blind spot.
 *
 * A daemon that the command itself started is recorded like any other process. So a second model is kept,
 * from which the activity of trusted processes and their descendants is hidden. Whether a process really is a
 * daemon shows only at the end. If it is not, what was hidden for it becomes a blind spot of the second
 * model, so that an ordinary command cannot be trusted away.
 */
#include "judge/claims/trust.h"

#include <signal.h>

#include "base/address.h"
#include "base/path.h"
#include "evidence/stream/change.h"
#include "judge/claims/patterns.h"

/* A recorded process that a `trusts` line names, or one that descends from such a process. */
struct trusted_process {
    const struct claim *line;
    const struct event *exec; /* of the program that the line named */
    bool named;               /* the line names this process itself, and not an ancestor */
    bool hidden;              /* its events are being left out of the model without daemons */
    bool ran_other_program;   /* while it was hidden */
    bool asked_to_stop;
    bool in_daemon;          /* it, or one of its trusted ancestors, has turned out to be a daemon */
    unsigned hidden_aspects; /* of the events that were left out */
};

struct trust {
    VEC(const struct claim *) lines;
    struct map processes; /* struct trusted_process, by the process's index */
    struct model *without_daemons;
    struct buf lines_used;
};

struct trust *trust_new(const claims *list)
{
    struct trust *trust = NEW(struct trust);

    vec_each(claim, list)
        if (streq((*claim)->kind->name, "trusts"))
            vec_push(&trust->lines, *claim);
    if (!trust->lines.count) {
        free(trust);
        return NULL;
    }
    trust->without_daemons = model_new();
    return trust;
}

static bool names_address(const struct claim *line, const struct model *model, const char *address)
{
    if (!line->peers.count || !starts_with(address, UNIX_PREFIX))
        return false;

    const char *name = line->peers.at[0] + strlen(UNIX_PREFIX);
    AUTO_FREE char *path = *name == '@' ? xstrdup(name) : anchor_path(anchor_of(model), name);
    return glob_match_word(path, address + strlen(UNIX_PREFIX));
}

/* Daemons are started with options that nobody would care to repeat, so further arguments always match. */
static bool names_command(const struct claim *line, const struct command *command)
{
    if (!line->pattern.count)
        return false;

    AUTO(strings) strings pattern = pattern_open_ended(&line->pattern);
    return match_command_or_file(&pattern, command) == MATCH_YES;
}

static struct trusted_process *find_trusted(const struct trust *trust, const struct process *process)
{
    return process ? map_get(&trust->processes, KEY(process->index)) : NULL;
}

/* Returns the line that names the program which the event starts, or the socket which it binds; or NULL. */
static const struct claim *line_naming(const struct trust *trust, const struct model *whole,
                                       const struct event *event)
{
    vec_each(line, &trust->lines) {
        if (event->type == EVENT_EXEC && names_command(*line, commands_latest(&whole->commands)))
            return *line;
        if (event->type == EVENT_BIND && names_address(*line, whole, event->bind.address))
            return *line;
    }
    return NULL;
}

static unsigned aspects_of(const struct event *event)
{
    if (event->type == EVENT_BLIND)
        return aspects_from_list(event->blind.affects);

    unsigned aspects = schemas[event->type % EVENT_TYPE_LIMIT].aspects;
    return event_change(event).path ? aspects : aspects & ~ASPECT_CHANGES;
}

/* Whether the event is hidden if its process is. The process tree, the output and the state of the recording
 * are kept in both models. */
static bool is_activity(const struct event *event)
{
    if (event->type == EVENT_BLIND)
        return !event_is_delegation(event) && !event->blind.dropped;
    return !event_has_class(event, EVENT_CLASS_META) && event->type != EVENT_FORK &&
           event->type != EVENT_EXIT && event->type != EVENT_OUTPUT;
}

static bool is_request_to_stop(uint64_t signal)
{
    return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGQUIT ||
           signal == SIGHUP;
}

static void follow_process(struct trust *trust, const struct model *whole, const struct process *process,
                           const struct event *event)
{
    struct trusted_process *trusted = find_trusted(trust, process);
    const struct trusted_process *parent = find_trusted(trust, process->parent);

    if (event->type == EVENT_FORK && parent) {
        trusted = map_make(&trust->processes, KEY(process->index), sizeof(*trusted));
        *trusted =
            (struct trusted_process){.line = parent->line, .exec = parent->exec, .hidden = parent->hidden};
    } else if (event->type == EVENT_EXEC && trusted && trusted->named) {
        /* As with ssh-agent COMMAND: the daemon has been forked, and this process goes on with other work. */
        trusted->hidden = false;
    } else if (event->type == EVENT_EXEC && trusted && trusted->hidden) {
        trusted->ran_other_program = true;
    } else if (event->type == EVENT_KILL && is_request_to_stop(event->kill.signal) && !event->kill.error) {
        uint32_t pid = (uint32_t)llabs(event->kill.target);
        struct trusted_process *target = find_trusted(trust, map_get(&whole->commands.by_pid, KEY(pid)));
        if (target)
            target->asked_to_stop = true;
    }
}

void trust_observe(struct trust *trust, const struct model *whole, const struct event *event)
{
    const struct process *process = map_get(&whole->commands.by_pid, KEY(event->pid));
    if (!trust->without_daemons)
        return;
    if (process)
        follow_process(trust, whole, process, event);

    struct trusted_process *trusted = find_trusted(trust, process);
    if (trusted && trusted->hidden && is_activity(event)) {
        trusted->hidden_aspects |= aspects_of(event);
        return;
    }
    model_observe(trust->without_daemons, event);

    /* The recorded command itself, which has no parent, is never trusted. */
    const struct claim *line = process && process->parent ? line_naming(trust, whole, event) : NULL;
    if (line) {
        trusted = map_make(&trust->processes, KEY(process->index), sizeof(*trusted));
        trusted->line = line;
        trusted->exec = process->exec;
        trusted->named = true;
        trusted->hidden = true;
    }
}

static const struct claim *line_excusing(const struct trust *trust, const struct model *whole,
                                         const struct event *blind)
{
    const struct process *survivor =
        blind->blind.survivor ? map_get(&whole->commands.by_pid, KEY(blind->pid)) : NULL;
    if (find_trusted(trust, survivor))
        return find_trusted(trust, survivor)->line;

    /* A daemon outside the recording has no exec event, so one is made up from the arguments in the blind
     * spot. */
    struct event exec = {.type = EVENT_EXEC,
                         .exec = {.path = "", .argv = blind->blind.argv, .requested = ""}};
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

static void excuse_delegations(const struct trust *trust, const struct model *whole, struct model *model)
{
    vec_each(delegation, &model->delegations) {
        const struct claim *line = line_excusing(trust, whole, delegation->event);
        delegation->excused_by = line ? line->text : NULL;
    }
}

/* A process counts as a daemon if it outlived the recording or its parent, or had to be stopped. */
static bool runs_in_background(const struct process *process, const struct trusted_process *trusted)
{
    const struct event *exit = process->exit;
    const struct event *parent_exit = process->parent ? process->parent->exit : NULL;
    return !exit || trusted->asked_to_stop || is_request_to_stop(exit->exit.signal) ||
           (parent_exit && parent_exit->time < exit->time);
}

/* Returns the aspects of the events that were hidden for a process which turned out not to be a daemon. */
static unsigned wrongly_hidden_aspects(const struct trust *trust, const struct model *whole)
{
    struct map daemon_programs = {0}; /* a set of the exec events from which a daemon came */
    unsigned aspects = 0;

    /* A parent is listed before its children. */
    vec_each(process, &whole->commands.processes) {
        struct trusted_process *trusted = find_trusted(trust, *process);
        if (!trusted)
            continue;

        const struct trusted_process *parent = find_trusted(trust, (*process)->parent);
        trusted->in_daemon = runs_in_background(*process, trusted) || (parent && parent->in_daemon);
        if ((*process)->exec == trusted->exec && runs_in_background(*process, trusted))
            map_put(&daemon_programs, KEY(trusted->exec))->value = *process;
    }

    /* A daemon's first process often only prepares, forks the real one and exits. It is rightly hidden as
     * long as it ran no other program. */
    vec_each(process, &whole->commands.processes) {
        const struct trusted_process *trusted = find_trusted(trust, *process);
        if (trusted && !trusted->in_daemon &&
            (trusted->ran_other_program || !map_get(&daemon_programs, KEY(trusted->exec))))
            aspects |= trusted->hidden_aspects;
    }
    map_clear(&daemon_programs, NULL);
    return aspects;
}

void trust_excuse(const struct trust *trust, struct model *whole)
{
    excuse_delegations(trust, whole, whole);
}

void trust_finish(struct trust *trust, struct model *whole)
{
    AUTO(buf) struct buf affects = {0};

    trust_excuse(trust, whole);
    if (!trust->without_daemons)
        return;

    /* If --enforce killed the run for breaking a claim, no second judgement may undo that. */
    if (!trust->processes.entries.count || whole->breach) {
        model_free(TAKE(trust->without_daemons));
        return;
    }

    aspects_to_list(wrongly_hidden_aspects(trust, whole), &affects);
    struct event blind = {
        .type = EVENT_BLIND,
        .blind = {.affects = buf_bytes(&affects), .reason = "a trusted process was no daemon", .remedy = ""},
    };
    model_observe(trust->without_daemons, &blind);
    excuse_delegations(trust, whole, trust->without_daemons);

    trust->lines_used.size = 0;
    map_each(entry, &trust->processes) {
        const char *line = ((const struct trusted_process *)entry->value)->line->text;
        if (!strstr(buf_text(&trust->lines_used), line))
            buf_printf(&trust->lines_used, "%s%s", trust->lines_used.size ? ", " : "", line);
    }
}

const struct model *trust_model_without_daemons(const struct trust *trust)
{
    return trust->without_daemons;
}

const char *trust_lines_used(const struct trust *trust)
{
    return trust->lines_used.data;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    model_free(trust->without_daemons);
    map_cleanup(&trust->processes);
    buf_cleanup(&trust->lines_used);
    free(trust->lines.at);
    free(trust);
}
