/* Raises and clears signals. The top of engine.c has the diagram of a monitor's states. */
#include "signal/engine/monitor.h"

#include "base/units.h"

/*
 * The hysteresis that keeps a signal from flapping: once raised, it is cleared only after the value has been
 * below this fraction of the threshold for this long.
 */
#define HYSTERESIS_FRACTION 0.6
#define HYSTERESIS_TIME (3 * SECOND)

#define BASELINE_WINDOW (10 * MINUTE)
/* A monitor that has had no reading for this long is freed. */
#define IDLE_TIMEOUT BASELINE_WINDOW
/* A signal joins the group of the previous one if it is raised within this time of it. */
#define GROUP_WINDOW (10 * SECOND)
/* A value of this many times the threshold is critical, unless its detector is `windowed`. */
#define CRITICAL_FACTOR 4
#define NO_BREACH (-1)

static void free_monitor(void *value)
{
    struct monitor *monitor = value;

    free(monitor->subject);
    free(monitor->raised);
    free(monitor);
}

static struct monitor *find_or_add_monitor(struct evaluation *evaluation, const char *subject)
{
    AUTO_FREE char *key = xprintf("%s %s", evaluation->detector->name, subject);
    struct monitor *monitor = map_make(evaluation->monitors, bytes_of(key), sizeof(*monitor));

    if (!monitor->detector) {
        monitor->detector = evaluation->detector;
        monitor->subject = xstrdup(subject);
        monitor->breach_start = NO_BREACH;
    }
    return monitor;
}

/* Rounds to the nearest integer, and clamps it to what an event's field can hold. */
static uint64_t round_to_field(double value)
{
    return value > 0 ? (uint64_t)MIN(value + 0.5, 1e18) : 0;
}

static struct suspect find_culprit(const struct evaluation *evaluation, const struct reading *reading)
{
    enum process_metric metric = evaluation->detector->culprit_metric;

    if (!reading->culprit_pid && metric != METRIC_NONE)
        return blame(evaluation->host, metric, reading->cgroup, reading->culprit_rate);
    return (struct suspect){.process = host_find_process(evaluation->host, reading->culprit_pid)};
}

/* Fills in the signal's culprit and victims. The event borrows `victims`. */
static void attribute_signal(const struct evaluation *evaluation, const struct reading *reading,
                             struct event *event, struct buf *victims)
{
    struct signal_fields *signal = &event->signal;
    struct suspect culprit = find_culprit(evaluation, reading);
    const struct host_process *victim = host_find_process(evaluation->host, reading->victim_pid);
    enum process_metric victim_metric = evaluation->detector->victim_metric;
    const struct identity_fields *location = NULL;

    signal->share = culprit.share;
    if (culprit.process) {
        location = host_process_identity(culprit.process);
        event->pid = culprit.process->identity->pid;
        signal->culprit = location->name;
        signal->started = location->started;
    } else {
        event->pid = (uint32_t)reading->culprit_pid;
        signal->culprit = reading->culprit_name;
        /*
         * The culprit died before it had an `identity` event. A crash loop gives its parent as the victim,
         * and we take it to have run in the parent's cgroup.
         */
        if (reading->culprit_name && victim)
            location = host_process_identity(victim);
    }

    signal->cgroup = reading->cgroup;
    if (location) {
        signal->cgroup = location->cgroup;
        signal->unit = location->unit;
        signal->container = location->container;
        signal->pod = location->pod;
    }

    if (victim)
        add_victim(victims, victim);
    else if (victim_metric != METRIC_NONE)
        list_victims(evaluation->host, victim_metric, culprit.process, reading->cgroup, victims);
    signal->victims = buf_bytes(victims);
}

static enum severity severity_of_reading(const struct evaluation *evaluation, const struct reading *reading)
{
    bool far_above = reading->value >= CRITICAL_FACTOR * (double)evaluation->setting->threshold;

    if (reading->critical || (far_above && !evaluation->detector->windowed))
        return SEVERITY_CRITICAL;
    return SEVERITY_WARNING;
}

static bool joins_group(const struct signal_output *output, int64_t time)
{
    int64_t apart = time_between(output->last_raised_time, time);

    return output->group_leader && apart >= -GROUP_WINDOW && apart <= GROUP_WINDOW;
}

static void raise_signal(struct evaluation *evaluation, struct monitor *monitor,
                         const struct reading *reading, const char *summary)
{
    struct signal_output *output = evaluation->output;
    const struct host *host = evaluation->host;
    const struct detector *detector = evaluation->detector;
    bool grouped = joins_group(output, host->time);
    AUTO(buf) struct buf victims = {0};

    /* HOST/DETECTOR[/SUBJECT]/DATE, with the date cut off after its milliseconds. */
    AUTO_FREE char *id = xprintf("%s/%s%s%s/%.23s", host->name, detector->name, *monitor->subject ? "/" : "",
                                 monitor->subject, show_date(host->time).text);
    struct event event = {
        .type = EVENT_SIGNAL,
        .time = host->time,
        .signal = {.name = detector->name,
                   .state = signal_state_name(SIGNAL_STATE_RAISED),
                   .host = host->name,
                   .id = id,
                   .group = grouped ? output->group_leader->signal.id : id,
                   .severity = severity_name(severity_of_reading(evaluation, reading)),
                   .subject = monitor->subject,
                   .summary = summary,
                   .value = round_to_field(reading->value),
                   .threshold = (uint64_t)evaluation->setting->threshold,
                   .measure = detector->measure,
                   .baseline = round_to_field(detector->windowed ? reading->baseline : monitor->baseline),
                   .trend = (int64_t)round_to_field(reading->trend),
                   .exhaustion = reading->exhaustion}};
    attribute_signal(evaluation, reading, &event, &victims);
    output->result |= sink_emit(output->sink, &event);

    monitor->raised = event_clone(&event);
    monitor->raised_at = host->clock;

    if (!grouped)
        event_keep(&output->group_leader, &event);
    output->last_raised_time = host->time;
    output->raised_count++;
}

static void clear_signal(struct monitor *monitor, const struct host *host, struct signal_output *output)
{
    AUTO_FREE struct event *event = TAKE(monitor->raised);

    event->time = host->time;
    event->signal.state = signal_state_name(SIGNAL_STATE_CLEARED);
    event->signal.lasted = monitor->last_breach_at - monitor->raised_at + host->pulse.interval;
    output->result |= sink_emit(output->sink, event);
}

/*
 * The baseline is a plain mean until it spans BASELINE_WINDOW, and an exponential moving average from then
 * on. A moving average from the start would be biased towards its initial zero.
 */
static void update_baseline(struct monitor *monitor, double value, int64_t interval)
{
    monitor->baseline_span = MIN(monitor->baseline_span + interval, MAX(BASELINE_WINDOW, interval));
    monitor->baseline += (value - monitor->baseline) * (double)interval / (double)monitor->baseline_span;
}

static bool is_breach(const struct monitor *monitor, const struct setting *setting,
                      const struct reading *reading)
{
    double threshold = (double)setting->threshold;

    if (monitor->raised)
        threshold *= HYSTERESIS_FRACTION;
    return reading->harmful && reading->value >= threshold;
}

static bool hold_has_elapsed(const struct evaluation *evaluation, const struct monitor *monitor)
{
    int64_t hold = evaluation->setting->hold;
    int64_t lasted = evaluation->host->clock - monitor->breach_start;

    if (evaluation->detector->windowed || !hold)
        return true;

    /* A single interval is never enough, however long: it may only mean that ks-watch was stopped. */
    return lasted >= hold && lasted > evaluation->host->pulse.interval;
}

void report_reading(struct evaluation *evaluation, const struct reading *reading, const char *summary, ...)
{
    const struct host *host = evaluation->host;
    struct monitor *monitor = find_or_add_monitor(evaluation, reading->subject ?: "");

    monitor->last_reading_at = host->clock;
    if (!is_breach(monitor, evaluation->setting, reading)) {
        if (!monitor->raised)
            update_baseline(monitor, reading->value, host->pulse.interval);
        return;
    }

    monitor->last_breach_at = host->clock;
    if (monitor->breach_start == NO_BREACH)
        monitor->breach_start = host->clock - host->pulse.interval;
    if (monitor->raised || !hold_has_elapsed(evaluation, monitor))
        return;

    AUTO(buf) struct buf text = {0};
    va_list arguments;
    va_start(arguments, summary);
    buf_vprintf(&text, summary, arguments);
    va_end(arguments);

    raise_signal(evaluation, monitor, reading, buf_text(&text));
}

void monitors_reset_pending(struct map *monitors)
{
    map_each(entry, monitors) {
        struct monitor *monitor = entry->value;

        monitor->breach_start = NO_BREACH;
    }
}

void monitors_end_tick(struct map *monitors, const struct host *host, struct signal_output *output)
{
    /* The loop runs backwards because it removes entries. */
    for (size_t i = monitors->entries.count; i--;) {
        struct monitor *monitor = monitors->entries.at[i].value;

        if (monitor->last_breach_at != host->clock)
            monitor->breach_start = NO_BREACH;

        if (monitor->raised && host->clock - monitor->last_breach_at >= HYSTERESIS_TIME)
            clear_signal(monitor, host, output);

        if (!monitor->raised && host->clock - monitor->last_reading_at > IDLE_TIMEOUT) {
            AUTO_FREE char *key = xstrdup(monitors->entries.at[i].key);

            free_monitor(map_remove(monitors, bytes_of(key)));
        }
    }
}

void monitors_cleanup(struct map *monitors)
{
    map_clear(monitors, free_monitor);
}
