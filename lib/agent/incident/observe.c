/* The observe phase lists what is known when an incident opens: the signal, the host's other signals, its
 * baseline, and how earlier incidents like it ended. */
#include "agent/incident/phases.h"

#include <inttypes.h>

#include "signal/engine/signal_text.h"

#define EARLIER_INCIDENTS 3

static void add_other_signals(const struct incident *incident, struct buf *evidence)
{
    const struct signal_fields *signal = &incident->diagnosis->signal->signal;
    vec_each(event, &incident->context->host_state.signals) {
        const struct signal_fields *other = &(*event)->signal;
        if (signal_is_raised(*event) && !streq(other->id, signal->id) && streq(other->host, signal->host))
            buf_printf(evidence, "also raised: %s%c", other->name, '\0');
    }
}

/* Returns the text that the names of the problem's host metrics contain, or NULL. */
static const char *host_metrics_of(enum problem_kind problem)
{
    switch (problem) {
    case PROBLEM_CPU:
    case PROBLEM_CPU_LIMIT:
        return "cpu";
    case PROBLEM_DISK:
        return "io_";
    case PROBLEM_MEMORY:
    case PROBLEM_MEMORY_GROWTH:
        return "memory";
    default:
        return NULL;
    }
}

/* The tool compare_baseline reports on every host, so it is used only if the stream has just one. */
static void add_baseline(const struct incident *incident, struct buf *evidence)
{
    const struct agent_context *context = incident->context;
    const char *about = host_metrics_of(incident->diagnosis->problem);
    if (!about || context->host_state.hosts.entries.count != 1)
        return;

    struct tool_context tools = {
        .reply_limit = TOOL_REPLY_LIMIT, .database = context->journal, .host_state = &context->host_state};
    json_auto_t *arguments = json_pack("{ss}", "about", about);
    AUTO(buf) struct buf reply = {0};
    if (toolbox_call(toolbox_find("compare_baseline", &tools), &tools, arguments, &reply) < 0)
        return;

    /* The reply has a heading, and then an indented line for each metric. */
    for (char *rest = reply.data; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line == ' ')
            buf_item(evidence, line + strspn(line, " "));
    }
}

static void add_earlier_incidents(const struct incident *incident, struct buf *evidence)
{
    const struct event *event = incident->diagnosis->signal;
    json_auto_t *rows = database_query(
        incident->context->journal,
        "SELECT printf('earlier, at %%.19sZ, by %%s: %%s, %%s', began, culprit, outcome, summary) AS line "
        "FROM incidents WHERE host = %Q AND signal = %Q AND began < %Q ORDER BY began DESC LIMIT %d",
        event->signal.host, event->signal.name, show_date(event->time).text, EARLIER_INCIDENTS);
    json_each(row, rows)
        buf_item(evidence, member_text(row, "line") ?: "");
}

void incident_observe(struct incident *incident)
{
    const struct signal_fields *signal = &incident->diagnosis->signal->signal;
    AUTO(buf) struct buf summary = {0};
    signal_headline(&summary, incident->diagnosis->signal);

    AUTO(buf) struct buf evidence = {0};
    buf_printf(&evidence, "%" PRIu64 " %s; threshold %" PRIu64 ", baseline %" PRIu64 "%c", signal->value,
               signal->measure, signal->threshold, signal->baseline, '\0');
    add_other_signals(incident, &evidence);
    if (incident->context->journal) {
        add_baseline(incident, &evidence);
        add_earlier_incidents(incident, &evidence);
    }

    incident_emit(incident, (struct phase_fields){.phase = agent_phase_name(AGENT_PHASE_OBSERVE),
                                                  .summary = buf_text(&summary),
                                                  .evidence = buf_bytes(&evidence)});
}
