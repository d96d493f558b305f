#include "judge/claims/trust.h"

#include <signal.h>

#include "base/path.h"
#include "evidence/stream/change.h"
#include "judge/claims/patterns.h"

#define UNIX_PREFIX "unix:"

/* A recorded process that a line names, or one that descends from such a process. */
struct trusted {
    const struct claim *line;
    const struct event *exec; /* of the program that the line named */
    bool named;               /* as opposed to descended */
    bool hidden;              /* its events are being left out of the narrowed model */
    bool ran_other_program;   /* while it was hidden */
    bool asked_to_stop;
    unsigned hidden_aspects; /* of the events that were left out */
};

struct trust {
    VEC(const struct claim *) lines;
    struct map members; /* by the process's index */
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
    AUTO_FREE char *path = *name == '@' ? xstrdup(name) : anchor_path(anchor_of(model), name);
    return glob_match_word(path, address + strlen(UNIX_PREFIX));
}

/* Daemons are started with options that nobody would care to repeat, so further arguments always match. */
static bool names_command(const struct claim *line, const struct command *command)
{
    if (!line->pattern.count)
        return false;

    AUTO(strings) strings pattern = pattern_open_ended(&line->pattern);
    return match_command(&pattern, command, true) == MATCH_YES;
}

static struct trusted *member_of(const struct trust *trust, const struct process *process)
{
    return process ? map_get(&trust->members, KEY(process->index)) : NULL;
}

static const struct claim *line_naming(const struct trust *trust, const struct model *whole,
                                       const struct event *event)
{
    vec_each(line, &trust->lines) {
        if (event->type == EVENT_EXEC &&
            names_command(*line, &whole->commands.all.at[whole->commands.all.count - 1]))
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

static bool is_doing(const struct event *event)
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
    struct trusted *member = member_of(trust, process), *parent = member_of(trust, process->parent);

    if (event->type == EVENT_FORK && parent) {
        member = map_make(&trust->members, KEY(process->index), sizeof(*member));
        *member = (struct trusted){.line = parent->line, .exec = parent->exec, .hidden = parent->hidden};
    } else if (event->type == EVENT_EXEC && member && member->named) {
        /* As with ssh-agent COMMAND: the daemon has been forked, and this process goes on with other work. */
        member->hidden = false;
    } else if (event->type == EVENT_EXEC && member && member->hidden) {
        member->ran_other_program = true;
    } else if (event->type == EVENT_KILL && is_request_to_stop(event->kill.signal) && !event->kill.error) {
        uint32_t pid = (uint32_t)llabs(event->kill.target);
        struct trusted *target = member_of(trust, map_get(&whole->commands.by_pid, KEY(pid)));
        if (target)
            target->asked_to_stop = true;
    }
}

void trust_observe(struct trust *trust, const struct model *whole, const struct event *event)
{
    const struct process *process = map_get(&whole->commands.by_pid, KEY(event->pid));
    if (!trust->narrowed)
        return;
    if (process)
        follow_process(trust, whole, process, event);

    struct trusted *member = member_of(trust, process);
    if (member && member->hidden && is_doing(event)) {
        member->hidden_aspects |= aspects_of(event);
        return;
    }
    model_observe(trust->narrowed, event);

    /* The recorded command itself is never a helper. */
    const struct claim *line = process && process->parent ? line_naming(trust, whole, event) : NULL;
    if (line) {
        member = map_make(&trust->members, KEY(process->index), sizeof(*member));
        member->line = line;
        member->exec = process->exec;
        member->named = member->hidden = true;
    }
}

static const struct claim *line_excusing(const struct trust *trust, const struct model *whole,
                                         const struct event *blind)
{
    const struct process *survivor =
        blind->blind.survivor ? map_get(&whole->commands.by_pid, KEY(blind->pid)) : NULL;
    if (member_of(trust, survivor))
        return member_of(trust, survivor)->line;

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
static bool runs_in_background(const struct process *process, const struct trusted *member)
{
    const struct event *exit = process->exit, *parent_exit = process->parent ? process->parent->exit : NULL;
    return !exit || member->asked_to_stop || is_request_to_stop(exit->exit.signal) ||
           (parent_exit && parent_exit->time < exit->time);
}

static bool belongs_to_daemon(const struct trust *trust, const struct process *process)
{
    for (const struct trusted *member; (member = member_of(trust, process)); process = process->parent)
        if (runs_in_background(process, member))
            return true;
    return false;
}

/* The aspects in which the narrowed model lacks the doings of a process that was no daemon. */
static unsigned wrongly_hidden(const struct trust *trust, const struct model *whole)
{
    struct map daemon_programs = {0};
    unsigned aspects = 0;

    vec_each(process, &whole->commands.processes) {
        const struct trusted *member = member_of(trust, *process);
        if (member && (*process)->exec == member->exec && runs_in_background(*process, member))
            map_put(&daemon_programs, KEY(member->exec))->value = *process;
    }

    /* A daemon's first process often only prepares, forks the real one and exits. */
    vec_each(process, &whole->commands.processes) {
        const struct trusted *member = member_of(trust, *process);
        if (member && !belongs_to_daemon(trust, *process) &&
            (member->ran_other_program || !map_get(&daemon_programs, KEY(member->exec))))
            aspects |= member->hidden_aspects;
    }
    map_clear(&daemon_programs, NULL);
    return aspects;
}

void trust_finish(struct trust *trust, struct model *whole)
{
    AUTO(buf) struct buf affects = {0};

    excuse(trust, whole, whole);
    if (!trust->narrowed)
        return;

    /* What --enforce stopped stays broken. */
    if (!trust->members.entries.count || whole->breach) {
        model_free(TAKE(trust->narrowed));
        return;
    }

    struct event blind = {.type = EVENT_BLIND};
    aspects_to_list(wrongly_hidden(trust, whole), &affects);
    blind.blind = (struct blind_fields){
        .affects = buf_bytes(&affects), .reason = "a trusted process was no daemon", .remedy = ""};
    model_observe(trust->narrowed, &blind);
    excuse(trust, whole, trust->narrowed);

    trust->narrowed_by.size = 0;
    map_each(entry, &trust->members) {
        const char *line = ((const struct trusted *)entry->value)->line->text;
        if (!strstr(buf_text(&trust->narrowed_by), line))
            buf_printf(&trust->narrowed_by, "%s%s", trust->narrowed_by.size ? ", " : "", line);
    }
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
    map_cleanup(&trust->members);
    buf_cleanup(&trust->narrowed_by);
    free(trust->lines.at);
    free(trust);
}
