/* Detectors for processes that the OOM killer has ended, and for those that crash again and again. */
#include "signal/engine/monitor.h"

#include <inttypes.h>

#include "base/units.h"
#include "evidence/stream/render.h"

#define DEATHS_KEPT 64
#define TASK_COMM_LEN 16

/* The deaths of processes that have one name and one parent. */
struct crash_history {
    int64_t died_at[DEATHS_KEPT]; /* a ring */
    size_t count;

    /* These describe the latest. */
    uint64_t pid, ppid, status, signal;
    char name[TASK_COMM_LEN];
};

static const struct event *first_oom_event(const struct host *host)
{
    vec_each(event, &host->current)
        if ((*event)->type == EVENT_OOM)
            return *event;
    return NULL;
}

void detect_oom_kill(struct evaluation *evaluation)
{
    const struct event *kill = first_oom_event(evaluation->host);
    uint64_t count = evaluation->host->pulse.oom_kills;

    /* Either is enough, since the kernel's counter can lag an interval behind the event. */
    if (!kill && !count)
        return;

    struct reading reading = {.value = (double)MAX(count, 1), .harmful = true, .critical = true};

    /* The OOM killer picks the largest process, so its victim is also our culprit. */
    if (kill) {
        reading.culprit_pid = kill->pid;
        reading.culprit_name = kill->oom.name;
        reading.victim_pid = kill->pid;
    }
    report_reading(evaluation, &reading, "the kernel killed %s for want of memory",
                   kill && *kill->oom.name ? kill->oom.name : "a process");
}

static void record_death(struct host *host, const struct event *event)
{
    const struct death_fields *death = &event->death;
    AUTO_FREE char *subject = xprintf("%s under %" PRIu64, death->name, death->ppid);
    struct crash_history *history = map_make(&host->crashes, bytes_of(subject), sizeof(*history));

    history->died_at[history->count % DEATHS_KEPT] = host->clock;
    history->count++;

    history->pid = event->pid;
    history->ppid = death->ppid;
    history->status = death->status;
    history->signal = death->signal;
    strncpy(history->name, death->name, sizeof(history->name) - 1);
}

static size_t count_deaths_since(const struct crash_history *history, int64_t since)
{
    size_t count = 0;

    for (size_t i = 0; i < MIN(history->count, DEATHS_KEPT); i++)
        if (history->died_at[i] >= since)
            count++;
    return count;
}

static void report_crashes(struct evaluation *evaluation, const char *subject,
                           const struct crash_history *history, size_t deaths)
{
    struct shown cause = history->signal ? show_signal(history->signal) : show_count(history->status);
    struct reading reading = {.value = (double)deaths,
                              .harmful = true,
                              .subject = subject,
                              .culprit_pid = history->pid,
                              .culprit_name = history->name,
                              .victim_pid = history->ppid};

    report_reading(evaluation, &reading, "%s has died %zu times in %s, lately %s %s", history->name, deaths,
                   show_duration(evaluation->setting->hold).text, history->signal ? "of" : "with status",
                   cause.text);
}

void detect_crash_loop(struct evaluation *evaluation)
{
    struct host *host = evaluation->host;

    vec_each(event, &host->current)
        if ((*event)->type == EVENT_DEATH)
            record_death(host, *event);

    /* The loop runs backwards because it removes entries. */
    for (size_t i = host->crashes.entries.count; i--;) {
        AUTO_FREE char *subject = xstrdup(host->crashes.entries.at[i].key);
        const struct crash_history *history = host->crashes.entries.at[i].value;
        size_t deaths = count_deaths_since(history, host->clock - evaluation->setting->hold);

        if (deaths)
            report_crashes(evaluation, subject, history, deaths);
        else
            free(map_remove(&host->crashes, bytes_of(subject)));
    }
}
