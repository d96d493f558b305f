/* Restores the old values of a list of adjustments, also in the threads that have inherited the new ones. */
#include "agent/remedy/restore.h"

#include "base/error.h"
#include "base/text.h"
#include "sys/proc_stats.h"

#define ANCESTOR_LIMIT 1000

struct restore_counts {
    size_t restored, ended, changed_by_others, failed;
    char *last_error;
};

static bool is_same_thread(const struct adjustment *adjustment)
{
    return !adjustment->pid || thread_start_time(adjustment->tid) == adjustment->started;
}

static void restore_one(const struct adjustment *adjustment, struct restore_counts *counts)
{
    AUTO_FREE char *current = adjustment->knob->read(adjustment);
    bool comparable = current && !adjustment->knob->asynchronous && is_same_thread(adjustment);
    if (comparable && !streq(current, adjustment->new)) {
        if (streq(current, adjustment->old))
            counts->restored++;
        else
            counts->changed_by_others++;
        return;
    }

    int result = adjustment_write(adjustment, adjustment->old);
    if (result > 0) {
        counts->restored++;
    } else if (result == 0) {
        counts->ended++;
    } else {
        counts->failed++;
        replace_string(&counts->last_error, xstrdup(error_message()));
    }
}

/* Finds the adjustment of a process or of its nearest ancestor that has one, whose value it inherited. */
static const struct adjustment *find_inherited(const struct map *by_tid, uint32_t pid)
{
    struct thread_report process;
    for (int depth = 0; depth < ANCESTOR_LIMIT && proc_read_process(pid, false, &process); depth++) {
        const struct adjustment *adjustment = map_get(by_tid, KEY(pid));
        if (adjustment && adjustment->started == process.started / CLOCK_TICK)
            return adjustment;
        pid = process.ppid;
    }
    return NULL;
}

static void restore_new_threads(pid_t pid, const struct adjustment *inherited, uint64_t action_time,
                                struct restore_counts *counts)
{
    AUTO(pids) pids threads = {0};
    AUTO_FREE char *directory = xprintf("/proc/%d/task", pid);
    processes_list(directory, &threads);

    vec_each(tid, &threads) {
        struct adjustment adjustment = *inherited;
        adjustment.pid = (uint32_t)pid;
        adjustment.tid = (uint32_t)*tid;
        adjustment.started = thread_start_time((uint32_t)*tid);

        AUTO_FREE char *current = adjustment.knob->read(&adjustment);
        if (adjustment.started >= action_time && current && streq(current, adjustment.new))
            restore_one(&adjustment, counts);
    }
}

/* Threads and children that started after the action have inherited its value, but are not in `list`. */
static void restore_inherited(const adjustments *list, uint64_t action_time, struct restore_counts *counts)
{
    struct map by_tid = {0};
    vec_each(adjustment, list)
        if (adjustment->knob->per_thread)
            map_put(&by_tid, KEY(adjustment->tid))->value = adjustment;

    AUTO(pids) pids processes = {0};
    if (by_tid.entries.count)
        processes_list("/proc", &processes);

    vec_each(pid, &processes) {
        const struct adjustment *inherited = find_inherited(&by_tid, (uint32_t)*pid);
        if (inherited)
            restore_new_threads(*pid, inherited, action_time, counts);
    }
    map_clear(&by_tid, NULL);
}

int adjustments_restore(const adjustments *list, uint64_t action_time, struct buf *summary)
{
    struct restore_counts counts = {0};
    vec_each(adjustment, list)
        restore_one(adjustment, &counts);
    restore_inherited(list, action_time, &counts);

    buf_printf(summary, "restored %zu earlier value%s", counts.restored, plural(counts.restored));
    if (counts.changed_by_others)
        buf_printf(summary, "; left %zu that another has changed since", counts.changed_by_others);
    if (counts.ended)
        buf_printf(summary, "; %zu had ended", counts.ended);

    AUTO_FREE char *last_error = counts.last_error;
    if (last_error)
        return fail("%zu of the earlier values could not be restored: %s", counts.failed, last_error);
    return 0;
}
