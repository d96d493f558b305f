/* The tools about what could be done. Neither does it. */
#include "agent/toolbox/toolbox.h"

#include "base/error.h"
#include "base/text.h"

static void add_line(struct buf *reply, struct buf *line)
{
    text_escape(reply, buf_bytes(line));
    buf_char(reply, '\n');
    line->size = 0;
}

int tool_simulate(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    AUTO(buf) struct buf line = {0};
    AUTO(buf) struct buf evidence = {0};
    vec_each(each, bench->diagnoses) {
        buf_printf(&line, "%s: ", (*each)->signal->signal.name);
        diagnosis_explain(*each, &line, &evidence);
        add_line(reply, &line);
        buf_puts(&line, "  none: ");
        diagnosis_foretell(*each, NULL, &line);
        add_line(reply, &line);
        vec_each(candidate, &(*each)->candidates) {
            buf_printf(&line, "  %s: ", candidate->action->name);
            diagnosis_foretell(*each, candidate, &line);
            add_line(reply, &line);
        }
    }
    buf_puts(reply, bench->diagnoses->count ? "" : "There is no incident, so there is nothing to fix.\n");
    return 0;
}

static bool is_culprit(const struct diagnosis *diagnosis, uint64_t pid)
{
    const struct host_process *process = pid <= UINT32_MAX ? host_find_process(diagnosis->host, pid) : NULL;
    return pid && (pid == diagnosis->focus.culprit ||
                   (process && focus_includes(&diagnosis->focus, diagnosis->host, process) &&
                    strings_contain(&diagnosis->offenders, process->identity->identity.name)));
}

/* Being in the evidence is not enough: a victim is there too. */
int tool_propose_action(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    const char *name = member_text(arguments, "action");
    const struct action *action = streq(name, "none") ? NULL : action_find(name);
    uint64_t pid = member_number(arguments, "pid", 0);
    if (!action && !streq(name, "none"))
        return -1;
    error_set(0, "pid %llu is not the culprit of any incident; simulate names those",
              (unsigned long long)pid);
    vec_each(each, bench->diagnoses) {
        const struct candidate *found = NULL;
        if (action && !is_culprit(*each, pid))
            continue;
        vec_each(candidate, &(*each)->candidates)
            found = candidate->action == action ? candidate : found;
        if (action && (!found || found->obstacle)) {
            error_set(0, "%s is ruled out: %s", name, found ? found->obstacle : "it does nothing for this");
            continue;
        }
        *bench->proposal = (struct proposal){.made = true,
                                             .action = action,
                                             .culprit = (*each)->focus.culprit,
                                             .started = (*each)->focus.started};
        buf_puts(reply, "Noted. The policy and the operator decide whether it is done.\n");
        return 0;
    }
    return -1;
}
