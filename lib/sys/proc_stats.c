/*
 * Reads the counters of processes from /proc, and turns them into changes between two polls.
 *
 * A process that starts and ends between two polls is never seen. Its CPU time appears only in its parent's
 * cutime and cstime, so their growth is charged to the parent. They also grow when a child is reaped that was
 * seen, and whose time has been reported already. `reported_children_cpu` keeps that from being counted
 * twice.
 */
#include "sys/proc_stats.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "sys/processes.h"

#define PF_KTHREAD 0x200000

/* The fields of /proc/PID/stat, with their names and numbers from proc(5). */
enum {
    STAT_PPID = 4,
    STAT_FLAGS = 9,
    STAT_MINFLT = 10,
    STAT_MAJFLT = 12,
    STAT_UTIME = 14,
    STAT_STIME = 15,
    STAT_CUTIME = 16,
    STAT_CSTIME = 17,
    STAT_NICE = 19,
    STAT_STARTTIME = 22,
    STAT_RSS = 24,
    STAT_POLICY = 41,
    STAT_FIELD_COUNT
};

/* What the previous poll found for a process. */
struct polled_process {
    struct thread_report totals;
    uint64_t reported_children_cpu; /* of children that have ended, and is not yet in totals.children_cpu */
    bool alive;
};

int64_t proc_uptime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return file_time(now);
}

static void read_details(uint32_t pid, struct thread_report *report)
{
    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "schedstat", &text);
    report->tallies[TALLY_WAITED] = process_figure(buf_text(&text), " "); /* the second number */

    process_read((pid_t)pid, "io", &text);
    process_read((pid_t)pid, "status", &text);
    const char *all = buf_text(&text);
    report->tallies[TALLY_READ] = process_figure(all, "\nread_bytes:");
    report->tallies[TALLY_WRITTEN] = process_figure(all, "\nwrite_bytes:");
    report->tallies[TALLY_OFFERED] = process_figure(all, "\nwchar:");
    report->tallies[TALLY_SWITCHES] = process_figure(all, "\nvoluntary_ctxt_switches:") +
                                      process_figure(all, "\nnonvoluntary_ctxt_switches:");
    report->fd_room = (uint32_t)process_figure(all, "\nFDSize:");
}

bool proc_read_process(uint32_t pid, bool in_full, struct thread_report *report)
{
    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "stat", &text);

    /*
     * The file reads "PID (COMM) STATE PPID ...". COMM may hold anything, so it ends at the last parenthesis.
     */
    char *comm_start = strchr(buf_text(&text), '(');
    char *comm_end = strrchr(text.data, ')');
    if (!comm_start || !comm_end || strlen(comm_end) < strlen(") S ") || starts_with(comm_end, ") Z"))
        return false;
    *comm_end = '\0';

    uint64_t fields[STAT_FIELD_COUNT] = {0};
    char *at = comm_end + strlen(") S");
    for (size_t i = STAT_PPID; i < STAT_FIELD_COUNT; i++)
        fields[i] = strtoull(at, &at, 10);

    uint64_t tick = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
    *report = (struct thread_report){
        .tallies[TALLY_CPU] = (fields[STAT_UTIME] + fields[STAT_STIME]) * tick,
        .tallies[TALLY_MINOR] = fields[STAT_MINFLT],
        .tallies[TALLY_FAULTS] = fields[STAT_MAJFLT],
        .started = fields[STAT_STARTTIME] * tick,
        .children_cpu = (fields[STAT_CUTIME] + fields[STAT_CSTIME]) * tick,
        .pid = pid,
        .ppid = (uint32_t)fields[STAT_PPID],
        .resident = (uint32_t)fields[STAT_RSS],
        .kernel = (fields[STAT_FLAGS] & PF_KTHREAD) != 0,
        .niced = (int64_t)fields[STAT_NICE] > 0 || fields[STAT_POLICY] == SCHED_IDLE,
    };
    snprintf(report->name, sizeof(report->name), "%s", comm_start + 1);

    if (in_full)
        read_details(pid, report);
    return true;
}

uint64_t proc_count_fds(uint32_t pid)
{
    /* Since Linux 6.2, the size of this directory is the number of open descriptors. */
    AUTO_FREE char *directory = xprintf("/proc/%u/fd", pid);
    struct stat status;
    if (stat(directory, &status) == 0 && status.st_size)
        return (uint64_t)status.st_size;

    AUTO(pids) pids fds = {0};
    processes_list(directory, &fds);
    return fds.count;
}

uint64_t proc_fd_limit(uint32_t pid)
{
    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "limits", &text);
    return process_figure(buf_text(&text), "Max open files");
}

static void report_ended(struct map *previous,
                         void (*take)(void *context, const struct thread_report *report), void *context)
{
    /* The loop runs backwards because it removes entries. */
    for (size_t i = previous->entries.count; i--;) {
        struct polled_process *process = previous->entries.at[i].value;
        if (process->alive)
            continue;

        struct thread_report last = process->totals;
        struct polled_process *parent = map_get(previous, KEY(last.ppid));
        if (parent)
            parent->reported_children_cpu += last.tallies[TALLY_CPU] + last.children_cpu;

        memset(last.tallies, 0, sizeof(last.tallies));
        last.last = true;
        take(context, &last);
        free(map_remove(previous, KEY(last.pid)));
    }
}

static uint64_t saturating_subtract(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Stores the new totals, and returns the change since the previous ones. */
static struct thread_report update_totals(struct polled_process *process, const struct thread_report *now)
{
    struct thread_report change = *now;
    for (size_t i = 0; i < TALLY_COUNT; i++)
        change.tallies[i] = saturating_subtract(now->tallies[i], process->totals.tallies[i]);

    uint64_t children_cpu = saturating_subtract(now->children_cpu, process->totals.children_cpu);
    change.tallies[TALLY_CPU] += saturating_subtract(children_cpu, process->reported_children_cpu);
    process->reported_children_cpu = saturating_subtract(process->reported_children_cpu, children_cpu);

    process->totals = *now;
    process->alive = true;
    return change;
}

void proc_scan_threads(struct map *previous, void (*take)(void *context, const struct thread_report *report),
                       void *context)
{
    bool is_first_poll = !previous->entries.count;
    map_each(entry, previous)
        ((struct polled_process *)entry->value)->alive = false;

    AUTO(pids) pids all = {0};
    VEC(struct thread_report) found = {0};
    processes_list("/proc", &all);
    vec_each(pid, &all) {
        struct thread_report now;
        if (!proc_read_process((uint32_t)*pid, false, &now))
            continue;

        /* A different start time means that the pid has been reused. */
        struct polled_process *process = map_get(previous, KEY(*pid));
        if (process && process->totals.started == now.started)
            process->alive = true;
        if (!now.kernel && proc_read_process((uint32_t)*pid, true, &now))
            vec_push(&found, now);
    }
    report_ended(previous, take, context);

    vec_each(now, &found) {
        struct polled_process *process = map_make(previous, KEY(now->pid), sizeof(*process));
        struct thread_report change = update_totals(process, now);
        if (!is_first_poll)
            take(context, &change);
    }
    free(found.at);
}
