/* The tools about hosts: from a stream where there is one, and from a database. */
#include "agent/toolbox/toolbox.h"

#include <inttypes.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "signal/engine/signal_text.h"

#define USUAL_COUNT 5
#define COUNT_LIMIT 100
#define LATEST_MINUTES 5

/* Each row of the query is one line. Returns how many there were. */
static int add_rows(struct buf *reply, json_t *made)
{
    json_auto_t *rows = made;
    json_each(row, rows) {
        text_escape(reply, bytes_of(member_text(row, "line") ?: ""));
        buf_char(reply, '\n');
    }
    return rows ? (int)json_array_size(rows) : -1;
}

#define SIGNAL_LINE \
    "printf('%%.19sZ %%s %%s on %%s: %%s', raised, severity, name, host, summary) || " \
    "coalesce('; culprit ' || culprit || ' (pid ' || pid || ')', '')"

int tool_current_signals(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    size_t before = reply->size;
    if (bench->scene) {
        vec_each(event, &bench->scene->signals)
            if (signal_is_raised(*event))
                signal_text(reply, *event);
    } else if (add_rows(
                   reply,
                   database_query(bench->database,
                                  "SELECT " SIGNAL_LINE
                                  " AS line FROM signals WHERE cleared IS NULL ORDER BY raised DESC LIMIT %d",
                                  COUNT_LIMIT)) < 0) {
        return -1;
    }
    buf_puts(reply, reply->size == before
                        ? "No signal is raised now; signal_history has those that have cleared.\n"
                        : "");
    return 0;
}

int tool_signal_history(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    const char *name = member_text(arguments, "signal") ?: "";
    int limit = (int)MIN(member_number(arguments, "limit", 2 * USUAL_COUNT), COUNT_LIMIT);
    size_t before = reply->size;
    if (bench->database &&
        add_rows(
            reply,
            database_query(
                bench->database,
                "SELECT " SIGNAL_LINE
                " || coalesce('; cleared ' || substr(cleared, 12, 8), '; still raised') || coalesce((SELECT "
                "'; the agent: ' || outcome || ', ' || incidents.summary FROM incidents WHERE incidents.id = "
                "signals.id), '') AS line "
                "FROM signals WHERE instr(name, %Q) OR instr(%Q, name) OR %Q = '' ORDER BY raised DESC LIMIT "
                "%d",
                name, name, name, limit)) < 0)
        return -1;
    for (size_t i = bench->scene && reply->size == before ? bench->scene->signals.count : 0; i-- && limit;) {
        struct event event = {.type = EVENT_SIGNAL,
                              .pid = bench->scene->signals.at[i]->pid,
                              .time = bench->scene->signals.at[i]->time,
                              .signal = bench->scene->signals.at[i]->signal};
        bool cleared = !signal_is_raised(&event);
        if (!strstr(event.signal.name, name) && !strstr(name, event.signal.name))
            continue;
        event.signal.state = "raised";
        signal_text(reply, &event);
        if (cleared)
            buf_printf(reply, "%8s  after %s\n", "cleared", show_duration(event.signal.lasted).text);
        limit--;
    }
    buf_puts(reply, reply->size > before ? ""
                    : *name              ? "No signal of that kind has been raised.\n"
                            : "No signal has been raised: nothing was waiting, running out or dying.\n");
    return 0;
}

/* `lately` is NULL where the database's latest minutes must stand in for it. */
static int compare_host(const struct tool_context *bench, const char *host, const struct sample *lately,
                        const char *wanted, struct buf *reply)
{
    json_auto_t *rows =
        !bench->database
            ? json_array()
            : database_query(bench->database,
                             "SELECT metric, avg(mean) AS usual, max(most) AS most, count(*) AS minutes, "
                             "max(minute) AS latest,"
                             " avg(CASE WHEN minute IN (SELECT DISTINCT minute FROM history WHERE host = %Q "
                             "ORDER BY minute DESC LIMIT %d) THEN mean END) AS now "
                             "FROM history WHERE host = %Q GROUP BY metric",
                             host, LATEST_MINUTES, host);
    text_word(reply, host);
    if (lately)
        buf_printf(reply, ", over %.1f s:\n", lately->seconds);
    else
        buf_printf(reply, ", in the last minutes on record, up to %.16sZ:\n",
                   member_text(json_array_get(rows, 0), "latest") ?: "");
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++) {
        const json_t *past = NULL;
        json_each(row, rows)
            past = streq(member_text(row, "metric") ?: "", host_metrics[i].name) ? row : past;
        if (!strstr(host_metrics[i].name, wanted) || (!lately && !past))
            continue;
        buf_printf(reply, "  %s: ", host_metrics[i].title);
        buf_puts(reply, show_host_metric(i, lately ? sample_rate(lately, lately->host_metrics[i])
                                                   : member_real(past, "now"))
                            .text);
        if (past) {
            buf_puts(reply, "; usually ");
            buf_puts(reply, show_host_metric(i, member_real(past, "usual")).text);
            buf_puts(reply, ", at most ");
            buf_puts(reply, show_host_metric(i, member_real(past, "most")).text);
            buf_printf(reply, " in %" PRIu64 " minute%s", member_number(past, "minutes", 0),
                       plural(member_number(past, "minutes", 0)));
        }
        buf_char(reply, '\n');
    }
    return rows ? 0 : -1;
}

int tool_compare_baseline(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    const char *wanted = member_text(arguments, "about") ?: "";
    bool known = false;
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        known |= strstr(host_metrics[i].name, wanted) != NULL;
    if (!known)
        return fail("'about' is one of cpu, memory, io, forks, switches and retransmits");
    if (bench->scene) {
        map_each(entry, &bench->scene->hosts)
            if (compare_host(bench, entry->key, &((const struct scene_host *)entry->value)->lately, wanted,
                             reply) < 0)
                return -1;
        return 0;
    }
    json_auto_t *hosts = database_query(
        bench->database, "SELECT DISTINCT host FROM history ORDER BY host LIMIT %d", COUNT_LIMIT);
    json_each(row, hosts)
        if (compare_host(bench, member_text(row, "host") ?: "", NULL, wanted, reply) < 0)
            return -1;
    buf_puts(reply, json_array_size(hosts) ? "" : "The database has no history yet.\n");
    return hosts ? 0 : -1;
}

static int largest_first(const void *left, const void *right)
{
    const struct host_process *a = *(const struct host_process *const *)left,
                              *b = *(const struct host_process *const *)right;
    return COMPARE(b->resident, a->resident) ?: COMPARE(a->identity->pid, b->identity->pid);
}

static void add_largest(const struct host *host, size_t limit, struct buf *reply)
{
    VEC(const struct host_process *) all = {0};
    map_each(entry, &host->processes)
        if (((const struct host_process *)entry->value)->resident &&
            !((const struct host_process *)entry->value)->gone_at)
            vec_push(&all, entry->value);
    vec_sort(&all, largest_first);
    for (size_t i = 0; i < MIN(all.count, limit); i++) {
        buf_puts(reply, "  ");
        text_word(reply, all.at[i]->identity->identity.name);
        buf_printf(reply, " (pid %u) holds %s\n", all.at[i]->identity->pid,
                   show_size(all.at[i]->resident).text);
    }
    free(all.at);
}

static void add_busiest(const struct sample *lately, enum process_metric metric, enum process_metric harm,
                        size_t limit, struct buf *reply)
{
    crowds ranked = sample_ranked(lately, metric);
    for (size_t i = 0; i < MIN(ranked.count, limit); i++) {
        buf_puts(reply, "  ");
        crowd_name(reply, ranked.at[i]);
        buf_char(reply, ' ');
        show_metric(reply, metric, sample_rate(lately, ranked.at[i]->amounts[metric]));
        if (ranked.at[i]->amounts[harm] > 0) {
            buf_puts(reply, " and ");
            show_metric(reply, harm, sample_rate(lately, ranked.at[i]->amounts[harm]));
        }
        buf_char(reply, '\n');
    }
    free(ranked.at);
}

int tool_top_processes(const struct tool_context *bench, const json_t *arguments, struct buf *reply)
{
    static const struct {
        const char *name;
        enum process_metric metric, harm;
    } orders[] = {{.name = "cpu", .metric = METRIC_RUNNING, .harm = METRIC_WAITING},
                  {.name = "memory", .metric = METRIC_MEMORY},
                  {.name = "disk", .metric = METRIC_DISK, .harm = METRIC_BLOCKING},
                  {.name = "network", .metric = METRIC_RETRANSMITS}};
    const char *by = member_text(arguments, "by") ?: "cpu";
    size_t limit = MIN(member_number(arguments, "limit", USUAL_COUNT), COUNT_LIMIT), order = 0;
    while (order < LENGTH(orders) && strcasecmp(orders[order].name, by) != 0)
        order++;
    if (order == LENGTH(orders))
        return fail("'by' is one of cpu, memory, disk and network");
    map_each(entry, &bench->scene->hosts) {
        const struct scene_host *seen = entry->value;
        buf_printf(reply, "Processes by %s on ",
                   orders[order].metric == METRIC_RETRANSMITS ? "TCP loss" : orders[order].name);
        text_word(reply, entry->key);
        buf_puts(reply, ":\n");
        size_t before = reply->size;
        if (orders[order].metric == METRIC_MEMORY)
            add_largest(&seen->host, limit, reply);
        else
            add_busiest(&seen->lately, orders[order].metric, orders[order].harm, limit, reply);
        buf_puts(reply, reply->size == before ? "  none to speak of\n" : "");
    }
    return 0;
}
