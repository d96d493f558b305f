/* The tools that simulate and propose actions. Neither takes one. */
#include "agent/toolbox/tools.h"

#include "agent/diagnosis/explain.h"
#include "base/error.h"
#include "base/text.h"

/* Appends `line` to the reply with escapes, and empties it. */
static void flush_line(struct buf *reply, struct buf *line)
{
    text_escape(reply, buf_bytes(line));
    buf_char(reply, '\n');
    line->size = 0;
}

static void add_predictions(struct buf *reply, const struct diagnosis *diagnosis)
{
    AUTO(buf) struct buf line = {0};
    AUTO(buf) struct buf evidence = {0};
    buf_printf(&line, "%s: ", diagnosis->signal->signal.name);
    diagnosis_explain(diagnosis, &line, &evidence);
    flush_line(reply, &line);

    buf_printf(&line, "  %s: ", NO_ACTION_NAME);
    diagnosis_format_prediction(diagnosis, NULL, &line);
    flush_line(reply, &line);

    vec_each(candidate, &diagnosis->candidates) {
        buf_printf(&line, "  %s: ", candidate->action->name);
        diagnosis_format_prediction(diagnosis, candidate, &line);
        flush_line(reply, &line);
    }
}

int tool_simulate(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    vec_each(diagnosis, context->diagnoses)
        add_predictions(reply, *diagnosis);
    if (!context->diagnoses->count)
        buf_puts(reply, "There is no incident, so there is nothing to fix.\n");
    return 0;
}

/* It is not enough that the pid appears in the evidence, since a victim's does too. */
static bool is_culprit_or_offender(const struct diagnosis *diagnosis, uint64_t pid)
{
    if (!pid || pid > UINT32_MAX)
        return false;
    if (pid == diagnosis->focus.culprit)
        return true;

    const struct host_process *process = host_find_process(diagnosis->host, pid);
    return process && focus_includes(&diagnosis->focus, diagnosis->host, process) &&
           strings_contain(&diagnosis->offenders, process->identity->identity.name);
}

/* `name` is the action's name as the model wrote it. */
static int check_is_candidate(const struct diagnosis *diagnosis, const struct action_spec *action,
                              const char *name)
{
    vec_each(candidate, &diagnosis->candidates)
        if (candidate->action == action)
            return candidate->obstacle ? fail("%s is ruled out: %s", name, candidate->obstacle) : 0;
    return fail("%s is ruled out: it does nothing for this", name);
}

int tool_propose_action(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    const char *name = member_text(arguments, "action");
    uint64_t pid = member_number(arguments, "pid", 0);
    const struct action_spec *action = NULL;
    if (!streq(name, NO_ACTION_NAME)) {
        action = action_find(name);
        if (!action)
            return -1;
    }

    /* This is the error unless check_is_candidate() gives a better one. */
    error_set(0, "pid %llu is not the culprit of any incident; simulate names those",
              (unsigned long long)pid);
    vec_each(each, context->diagnoses) {
        const struct diagnosis *diagnosis = *each;
        if (action &&
            (!is_culprit_or_offender(diagnosis, pid) || check_is_candidate(diagnosis, action, name) < 0))
            continue;

        *context->proposal = (struct proposal){.made = true,
                                               .action = action,
                                               .culprit = diagnosis->focus.culprit,
                                               .started = diagnosis->focus.started};
        buf_puts(reply, "Noted. The policy and the operator decide whether it is done.\n");
        return 0;
    }
    return -1;
}
