/* The work on the agent's shared state that belongs to no single incident. */
#include "agent/incident/context.h"

#include <unistd.h>

#include "agent/remedy/journal.h"
#include "base/error.h"
#include "base/host.h"

void agent_context_emit(struct agent_context *context, const struct event *signal, int64_t time,
                        struct phase_fields phase, struct output *bundle)
{
    struct event event = {.type = EVENT_PHASE, .pid = signal->pid, .time = time, .phase = phase};
    event.phase.incident = signal->signal.id;

    context->emit_result |= sink_emit(context->next, &event);
    if (bundle)
        sink_emit(output_sink(bundle), &event);
}

int agent_context_open_journal(struct agent_context *context)
{
    if (!context->journal) {
        AUTO_FREE char *path = journal_create_default();
        context->journal = database_open(path, DATABASE_DURABLE);
    }
    return context->journal ? 0 : -1;
}

int agent_context_recover(struct agent_context *context)
{
    if (!context->journal) {
        AUTO_FREE char *path = journal_default_path();
        if (access(path, F_OK) < 0)
            return 0;

        context->journal = database_open(path, DATABASE_DURABLE);
        if (!context->journal)
            return -1;
    }
    return journal_recover(context->journal, context->options->warn);
}

static void end_pause(struct agent_context *context, const struct active_pause *pause)
{
    AUTO(buf) struct buf summary = {0};
    enum agent_outcome outcome = AGENT_OUTCOME_DONE;
    buf_puts(&summary, "the pause is over: ");
    if (journal_undo(context->journal, pause->journal_id, AGENT_OUTCOME_NONE, &summary) < 0) {
        buf_puts(&summary, error_message());
        outcome = AGENT_OUTCOME_STUCK;
    }

    struct phase_fields phase = {.phase = agent_phase_name(AGENT_PHASE_EXECUTE),
                                 .summary = buf_text(&summary),
                                 .action = actions[ACTION_RESUME].name,
                                 .outcome = agent_outcome_name(outcome),
                                 .undo = (uint64_t)pause->journal_id};
    agent_context_emit(context, pause->signal, host_now(), phase, NULL);
}

void agent_context_end_pauses(struct agent_context *context, int64_t now)
{
    for (size_t i = context->pauses.count; i--;) {
        struct active_pause pause = context->pauses.at[i];
        if (pause.until > now)
            continue;

        context->pauses.count--;
        context->pauses.at[i] = context->pauses.at[context->pauses.count];
        end_pause(context, &pause);
        free(pause.signal);
    }
}
