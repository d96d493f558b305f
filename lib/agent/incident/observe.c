/* What is known when an incident opens, and what is kept when it closes. */
#include "agent/incident/incident.h"

#include <inttypes.h>

#include "base/error.h"
#include "signal/engine/signal_text.h"

#define EARLIER_INCIDENTS 3

static void add_lines(struct buf *list, const struct tool_context *bench, const char *tool_name,
                      const char *about)
{
    json_auto_t *arguments = json_pack("{ss}", "about", about);
    AUTO(buf) struct buf reply = {0};
    if (toolbox_call(toolbox_find(tool_name, bench), bench, arguments, &reply) < 0)
        return;
    for (char *rest = reply.data, *line; (line = strsep(&rest, "\n"));)
        if (*line == ' ')
            buf_item(list, line + strspn(line, " "));
}

static const char *resource_of(enum trouble trouble)
{
    return trouble == TROUBLE_CPU || trouble == TROUBLE_CPU_LIMIT          ? "cpu"
           : trouble == TROUBLE_DISK                                       ? "io_"
           : trouble == TROUBLE_MEMORY || trouble == TROUBLE_MEMORY_GROWTH ? "memory"
                                                                           : NULL;
}

void incident_observe(struct incident *incident)
{
    struct station *station = incident->station;
    const struct signal_fields *signal = &incident->diagnosis->signal->signal;
    const char *resource = resource_of(incident->diagnosis->trouble);
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf evidence = {0};
    signal_headline(&summary, incident->diagnosis->signal);
    buf_printf(&evidence, "%" PRIu64 " %s; threshold %" PRIu64 ", baseline %" PRIu64 "%c", signal->value,
               signal->measure, signal->threshold, signal->baseline, '\0');
    vec_each(other, &station->scene.signals)
        if (signal_is_raised(*other) && !streq((*other)->signal.id, signal->id) &&
            streq((*other)->signal.host, signal->host))
            buf_printf(&evidence, "also raised: %s%c", (*other)->signal.name, '\0');
    if (resource && station->journal && station->scene.hosts.entries.count == 1)
        add_lines(&evidence,
                  &(struct tool_context){.reply_limit = TOOL_REPLY_LIMIT,
                                         .database = station->journal,
                                         .scene = &station->scene},
                  "compare_baseline", resource);
    json_auto_t *earlier =
        !station->journal
            ? NULL
            : database_query(station->journal,
                             "SELECT printf('earlier, at %%.19sZ, by %%s: %%s, %%s', began, culprit, "
                             "outcome, summary) AS line FROM incidents "
                             "WHERE host = %Q AND signal = %Q AND began < %Q ORDER BY began DESC LIMIT %d",
                             signal->host, signal->name, show_date(incident->diagnosis->signal->time).text,
                             EARLIER_INCIDENTS);
    json_each(row, earlier)
        buf_item(&evidence, member_text(row, "line") ?: "");
    incident_emit(incident, (struct phase_fields){.phase = "observe",
                                                  .summary = buf_text(&summary),
                                                  .evidence = buf_bytes(&evidence)});
}

void incident_file(struct incident *incident, const char *outcome, const char *summary)
{
    const struct event *event = incident->diagnosis->signal;
    if (!incident->station->journal || incident->origin == ORIGIN_REPLAYED)
        return;
    json_auto_t *rows = database_query(incident->station->journal,
                                       "REPLACE INTO incidents VALUES (%Q, %Q, %Q, %Q, %Q, %Q, %Q)",
                                       event->signal.id, event->signal.host, event->signal.name,
                                       event->signal.culprit, show_date(event->time).text, outcome, summary);
    if (!rows)
        incident->station->options->warn(error_message());
}
