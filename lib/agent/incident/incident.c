/* What every phase needs: emitting an incident's events, and reading and writing its rows in the database. */
#include "agent/incident/incident.h"

#include "base/error.h"
#include "base/host.h"

void incident_emit(struct incident *incident, struct phase_fields phase)
{
    const struct diagnosis *diagnosis = incident->diagnosis;
    int64_t time = MAX(diagnosis->host->time, diagnosis->signal->time);
    agent_context_emit(incident->context, diagnosis->signal, time, phase, incident->bundle);
}

struct action_reason incident_action_reason(const struct incident *incident)
{
    const struct event *event = incident->diagnosis->signal;
    return (struct action_reason){.incident = event->signal.id,
                                  .signal = event->signal.name,
                                  .culprit = event->signal.culprit,
                                  .pid = event->pid};
}

int incident_read_history(const struct incident *incident, const struct action_spec *action,
                          struct action_history *history)
{
    const struct agent_context *context = incident->context;
    *history = (struct action_history){0};
    if (!context->journal || incident->origin != ORIGIN_LIVE)
        return 0;

    struct action_reason reason = incident_action_reason(incident);
    int64_t now = host_now();
    int64_t rate_since = time_between(context->policy.rate_period, now);
    int64_t cooldown_since = time_between(context->policy.cooldown, now);
    return journal_read_history(context->journal, action, &reason, rate_since, cooldown_since, history);
}

void incident_store_outcome(struct incident *incident, enum agent_outcome outcome, const char *summary)
{
    const struct agent_context *context = incident->context;
    const struct event *event = incident->diagnosis->signal;
    if (!context->journal || incident->origin == ORIGIN_REPLAYED)
        return;

    json_auto_t *rows = database_query(
        context->journal, "REPLACE INTO incidents VALUES (%Q, %Q, %Q, %Q, %Q, nullif(%Q, ''), %Q)",
        event->signal.id, event->signal.host, event->signal.name, event->signal.culprit,
        show_date(event->time).text, agent_outcome_name(outcome), summary);
    if (!rows)
        context->options->warn(error_message());
}
