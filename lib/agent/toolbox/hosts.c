/* The tools about hosts. They answer from the host state of a stream, from a database, or from both. */
#include "agent/toolbox/tools.h"

#include <inttypes.h>
#include <strings.h>

#include "agent/diagnosis/explain.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "signal/engine/signal_text.h"

#define DEFAULT_SIGNAL_COUNT 10
#define DEFAULT_PROCESS_COUNT 5
#define COUNT_LIMIT 100
/* Without a stream, so many of the database's latest minutes stand in for the present. */
#define LATEST_MINUTES 5

/* The SQL expression that describes a row of the table `signals`. */
#define SIGNAL_LINE \
    "printf('%%.19sZ %%s %%s on %%s: %%s', raised, severity, name, host, summary) || " \
    "coalesce('; culprit ' || culprit || ' (pid ' || pid || ')', '')"

/* Appends the column "line" of each row. Fails if `rows` is NULL, as it is after a failed query. */
static int add_lines(struct buf *reply, const json_t *rows)
{
    json_each(row, rows) {
        text_escape(reply, bytes_of(member_text(row, "line") ?: ""));
        buf_char(reply, '\n');
    }
    return rows ? 0 : -1;
}

int tool_current_signals(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    size_t size_before = reply->size;
    if (context->host_state) {
        vec_each(event, &context->host_state->signals)
            if (signal_is_raised(*event))
                signal_text(reply, *event);
    } else {
        json_auto_t *rows = database_query(context->database,
                                           "SELECT " SIGNAL_LINE " AS line "
                                           "FROM signals WHERE cleared IS NULL ORDER BY raised DESC LIMIT %d",
                                           COUNT_LIMIT);
        if (add_lines(reply, rows) < 0)
            return -1;
    }

    if (reply->size == size_before)
        buf_puts(reply, "No signal is raised now; signal_history has those that have cleared.\n");
    return 0;
}

/* In both of these, `wanted` may be part of a signal's name, or a list that contains whole names. */
static int add_stored_signals(struct database *database, const char *wanted, int limit, struct buf *reply)
{
    json_auto_t *rows = database_query(
        database,
        "SELECT " SIGNAL_LINE " || coalesce('; cleared ' || substr(cleared, 12, 8), '; still raised') "
        "|| coalesce((SELECT '; the agent: ' || outcome || ', ' || incidents.summary "
        "FROM incidents WHERE incidents.id = signals.id), '') AS line "
        "FROM signals WHERE instr(name, %Q) OR instr(%Q, name) OR %Q = '' "
        "ORDER BY raised DESC LIMIT %d",
        wanted, wanted, wanted, limit);
    return add_lines(reply, rows);
}

static void add_streamed_signals(const events *signals, const char *wanted, int limit, struct buf *reply)
{
    for (size_t i = signals->count; i-- && limit;) {
        const struct event *event = signals->at[i];
        if (!strstr(event->signal.name, wanted) && !strstr(wanted, event->signal.name))
            continue;

        struct event as_raised = {
            .type = EVENT_SIGNAL, .pid = event->pid, .time = event->time, .signal = event->signal};
        as_raised.signal.state = signal_state_name(SIGNAL_STATE_RAISED);
        signal_text(reply, &as_raised);
        if (!signal_is_raised(event))
            buf_printf(reply, "%8s  after %s\n", "cleared", show_duration(event->signal.lasted).text);
        limit--;
    }
}

int tool_signal_history(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    const char *wanted = member_text(arguments, "signal") ?: "";
    int limit = (int)MIN(member_number(arguments, "limit", DEFAULT_SIGNAL_COUNT), COUNT_LIMIT);
    size_t size_before = reply->size;

    if (context->database && add_stored_signals(context->database, wanted, limit, reply) < 0)
        return -1;
    if (context->host_state && reply->size == size_before)
        add_streamed_signals(&context->host_state->signals, wanted, limit, reply);

    if (reply->size == size_before)
        buf_puts(reply, *wanted ? "No signal of that kind has been raised.\n"
                                : "No signal has been raised: nothing was waiting, running out or dying.\n");
    return 0;
}

/* Returns a row for each host metric that the database has a history of, or NULL if the query fails. */
static json_t *read_baselines(struct database *database, const char *host)
{
    if (!database)
        return json_array();

    return database_query(database,
                          "SELECT metric, avg(mean) AS usual, max(most) AS most, count(*) AS minutes, "
                          "max(minute) AS latest, "
                          "avg(CASE WHEN minute IN (SELECT DISTINCT minute FROM history WHERE host = %Q "
                          "ORDER BY minute DESC LIMIT %d) THEN mean END) AS now "
                          "FROM history WHERE host = %Q GROUP BY metric",
                          host, LATEST_MINUTES, host);
}

static const json_t *find_baseline(const json_t *baselines, const char *metric)
{
    json_each(row, baselines)
        if (streq(member_text(row, "metric") ?: "", metric))
            return row;
    return NULL;
}

/* If `recent` is NULL, the present figures come from the database's latest minutes. */
static int compare_host(const struct tool_context *context, const char *host,
                        const struct measurement *recent, const char *wanted, struct buf *reply)
{
    json_auto_t *baselines = read_baselines(context->database, host);
    if (!baselines)
        return -1;

    text_word(reply, host);
    if (recent)
        buf_printf(reply, ", over %.1f s:\n", recent->seconds);
    else
        buf_printf(reply, ", in the last minutes on record, up to %.16sZ:\n",
                   member_text(json_array_get(baselines, 0), "latest") ?: "");

    for (size_t i = 0; i < HOST_METRIC_COUNT; i++) {
        const json_t *baseline = find_baseline(baselines, host_metrics[i].name);
        if (!strstr(host_metrics[i].name, wanted) || (!recent && !baseline))
            continue;

        double now =
            recent ? measurement_rate(recent, recent->host_metrics[i]) : member_real(baseline, "now");
        buf_printf(reply, "  %s: %s", host_metrics[i].title, show_host_metric(i, now).text);
        if (baseline) {
            uint64_t minutes = member_number(baseline, "minutes", 0);
            buf_printf(reply, "; usually %s, at most %s in %" PRIu64 " minute%s",
                       show_host_metric(i, member_real(baseline, "usual")).text,
                       show_host_metric(i, member_real(baseline, "most")).text, minutes, plural(minutes));
        }
        buf_char(reply, '\n');
    }
    return 0;
}

static bool is_part_of_a_metric_name(const char *text)
{
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        if (strstr(host_metrics[i].name, text))
            return true;
    return false;
}

int tool_compare_baseline(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    const char *wanted = member_text(arguments, "about") ?: "";
    if (!is_part_of_a_metric_name(wanted))
        return fail("'about' is one of cpu, memory, io, forks, switches and retransmits");

    if (context->host_state) {
        map_each(entry, &context->host_state->hosts) {
            const struct observed_host *observed = entry->value;
            if (compare_host(context, entry->key, &observed->recent, wanted, reply) < 0)
                return -1;
        }
        return 0;
    }

    json_auto_t *hosts = database_query(
        context->database, "SELECT DISTINCT host FROM history ORDER BY host LIMIT %d", COUNT_LIMIT);
    if (!hosts)
        return -1;

    json_each(row, hosts)
        if (compare_host(context, member_text(row, "host") ?: "", NULL, wanted, reply) < 0)
            return -1;
    if (!json_array_size(hosts))
        buf_puts(reply, "The database has no history yet.\n");
    return 0;
}

/* The values of top_processes' parameter "by". */
static const struct process_ranking {
    const char *name, *title;
    enum process_metric metric;
    enum process_metric harm; /* shown beside `metric`; it may be METRIC_NONE */
} rankings[] = {
    {.name = "cpu", .title = "cpu", .metric = METRIC_RUNNING, .harm = METRIC_WAITING},
    {.name = "memory", .title = "memory", .metric = METRIC_MEMORY},
    {.name = "disk", .title = "disk", .metric = METRIC_DISK, .harm = METRIC_BLOCKING},
    {.name = "network", .title = "TCP loss", .metric = METRIC_RETRANSMITS},
};

static const struct process_ranking *find_ranking(const char *name)
{
    for (size_t i = 0; i < LENGTH(rankings); i++)
        if (strcasecmp(rankings[i].name, name) == 0)
            return &rankings[i];
    return NULL;
}

static int largest_first(const void *left, const void *right)
{
    const struct host_process *a = *(const struct host_process *const *)left;
    const struct host_process *b = *(const struct host_process *const *)right;
    return COMPARE(b->resident, a->resident) ?: COMPARE(a->identity->pid, b->identity->pid);
}

static void add_largest(const struct host *host, size_t limit, struct buf *reply)
{
    VEC(const struct host_process *) running = {0};
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (process->resident && !process->gone_at)
            vec_push(&running, process);
    }
    vec_sort(&running, largest_first);

    for (size_t i = 0; i < MIN(running.count, limit); i++) {
        const struct host_process *process = running.at[i];
        buf_puts(reply, "  ");
        text_word(reply, process->identity->identity.name);
        buf_printf(reply, " (pid %u) holds %s\n", process->identity->pid, show_size(process->resident).text);
    }
    free(running.at);
}

static void add_busiest(const struct measurement *recent, const struct process_ranking *ranking, size_t limit,
                        struct buf *reply)
{
    AUTO(comm_groups) comm_groups ranked = measurement_ranked(recent, ranking->metric);
    for (size_t i = 0; i < MIN(ranked.count, limit); i++) {
        const struct comm_group *group = ranked.at[i];
        buf_puts(reply, "  ");
        format_comm_group(reply, group);
        buf_char(reply, ' ');
        format_process_metric(reply, ranking->metric,
                              measurement_rate(recent, group->amounts[ranking->metric]));

        if (group->amounts[ranking->harm] > 0) {
            buf_puts(reply, " and ");
            format_process_metric(reply, ranking->harm,
                                  measurement_rate(recent, group->amounts[ranking->harm]));
        }
        buf_char(reply, '\n');
    }
}

int tool_top_processes(const struct tool_context *context, const json_t *arguments, struct buf *reply)
{
    const struct process_ranking *ranking = find_ranking(member_text(arguments, "by") ?: "cpu");
    size_t limit = MIN(member_number(arguments, "limit", DEFAULT_PROCESS_COUNT), COUNT_LIMIT);
    if (!ranking)
        return fail("'by' is one of cpu, memory, disk and network");

    map_each(entry, &context->host_state->hosts) {
        const struct observed_host *observed = entry->value;
        buf_printf(reply, "Processes by %s on ", ranking->title);
        text_word(reply, entry->key);
        buf_puts(reply, ":\n");

        size_t size_before = reply->size;
        if (ranking->metric == METRIC_MEMORY)
            add_largest(&observed->host, limit, reply);
        else
            add_busiest(&observed->recent, ranking, limit, reply);
        if (reply->size == size_before)
            buf_puts(reply, "  none to speak of\n");
    }
    return 0;
}
