/*
 * Sums the reports of threads by process, and decides which processes are worth an event.
 *
 * The reports come from tracers.c or, without eBPF, from /proc. To keep the stream small, a process gets a
 * load event only if it did something notable, and an identity event only ahead of the first event that needs
 * one. A process that exits without having had an identity event is added to its parent, so that thousands of
 * short-lived commands show as the load of the program that runs them.
 *
 * Counters are differences over an interval. Levels (resident memory and open descriptors) are absolute, and
 * are sampled less often.
 */
#include "collect/watch/process_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/address.h"
#include "base/units.h"
#include "collect/probe/syscall_names.h"
#include "sys/proc_stats.h"
#include "sys/processes.h"

#define MAX_DEATHS_PER_INTERVAL 20
#define MAX_ANCESTORS 64
/* The size of a descriptor table that has never grown. Descriptors are counted only in larger ones. */
#define NR_OPEN_DEFAULT 64
/* /proc gives start times in these, so those from eBPF are reduced to the same. */
#define USER_HZ_TICK (SECOND / 100)
/* Durations are rounded to this. Finer figures would cost a third of the history's size, and mean nothing. */
#define DURATION_RESOLUTION (MILLISECOND / 10)
/* For a process that has been blocked for longer, we look for the holder of a file lock. */
#define LOCK_SEARCH_DELAY (SECOND / 4)

/* What earns a process a load event. */
#define NOTABLE_RUNNABLE_PERCENT 2
#define NOTABLE_BLOCKED_PERCENT 10
#define NOTABLE_IO_BYTES (256 * KIB)
#define NOTABLE_COUNT 8 /* of major faults, of forks or of connects */
#define NOTABLE_RESIDENT (8 * MIB)
#define NOTABLE_RESIDENT_CHANGE (256 * KIB)

static void free_process(void *value)
{
    struct watched_process *process = value;

    if (process)
        free(process->cgroup);
    free(process);
}

static void remove_process(struct process_table *table, uint32_t pid)
{
    free_process(map_remove(&table->processes, KEY(pid)));
}

static uint64_t resident_bytes(const struct watched_process *process)
{
    return process->sum.resident * (uint64_t)getpagesize();
}

static void emit(struct process_table *table, struct event *event)
{
    event->time = table->time;
    table->result |= sink_emit(table->sink, event);
}

struct watched_process *process_table_get(struct process_table *table, uint32_t pid)
{
    struct watched_process *process = map_get(&table->processes, KEY(pid));
    if (process)
        return process;

    struct thread_report report;
    if (!proc_read_process(pid, false, &report))
        return NULL;

    process = map_make(&table->processes, KEY(pid), sizeof(*process));
    process->sum = report;
    memset(process->sum.tallies, 0, sizeof(process->sum.tallies));
    return process;
}

static void emit_identity(struct process_table *table, struct watched_process *process,
                          const struct watched_process *parent)
{
    const struct thread_report *sum = &process->sum;
    AUTO(placement) struct placement placement = {0};

    /* This is for a process that has gone from /proc already. */
    const char *fallback_cgroup = process->cgroup;
    if (!fallback_cgroup && parent)
        fallback_cgroup = parent->cgroup;
    proc_read_placement(sum->pid, fallback_cgroup, &placement);

    emit(table, &(struct event){.type = EVENT_IDENTITY,
                                .pid = sum->pid,
                                .identity = {.host = table->host,
                                             .name = sum->name,
                                             .ppid = sum->ppid,
                                             .started = sum->started / USER_HZ_TICK,
                                             .cgroup = placement.cgroup,
                                             .unit = placement.unit,
                                             .container = placement.container,
                                             .pod = placement.pod,
                                             .kernel = sum->kernel,
                                             .scheduled = placement.scheduled}});
    replace_string(&process->cgroup, TAKE(placement.cgroup));
    process->identity_changed = false;
}

/*
 * Emits the identity events that a process (which may be NULL) and its ancestors still lack. Ancestors need
 * one even if they did nothing, because a reader may blame them for the load of their descendants.
 */
static void identify(struct process_table *table, struct watched_process *process)
{
    for (int depth = 0; process && depth < MAX_ANCESTORS; depth++) {
        if (process->cgroup && !process->identity_changed)
            return;

        struct watched_process *parent =
            process->sum.ppid ? process_table_get(table, process->sum.ppid) : NULL;
        emit_identity(table, process, parent);
        process = parent;
    }
}

static bool is_supervisor(const struct watched_process *process)
{
    static const char *const names[] = {"systemd",   "runsv",  "s6-supervise",   "supervisord",
                                        "supervise", "conmon", "containerd-shim"};

    for (size_t i = 0; i < LENGTH(names); i++)
        if (streq(process->sum.name, names[i]))
            return true;
    return false;
}

static void add_counters(struct thread_report *sum, const struct thread_report *more)
{
    for (size_t i = 0; i < TALLY_COUNT; i++)
        sum->tallies[i] += more->tallies[i];
}

/*
 * A crash is always reported. Any other failure is routine for programs such as test and grep, so it is
 * reported only for the child of a supervisor, which is meant to keep running.
 */
static void report_death(struct process_table *table, const struct thread_report *sum,
                         struct watched_process *parent)
{
    int status = (int)sum->wait_status;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool service_failed = status && signal != SIGTERM && parent && is_supervisor(parent);

    if (!signal_is_crash((uint64_t)signal) && !service_failed)
        return;
    if (++table->deaths > MAX_DEATHS_PER_INTERVAL)
        return;

    identify(table, parent);
    emit(table, &(struct event){.type = EVENT_DEATH,
                                .pid = sum->pid,
                                .death = {.host = table->host,
                                          .name = sum->name,
                                          .ppid = sum->ppid,
                                          .status = WEXITSTATUS(status),
                                          .signal = signal,
                                          .lifetime = proc_uptime() - (int64_t)sum->started}});
}

static void handle_exit(struct process_table *table, struct watched_process *process)
{
    const struct thread_report *sum = &process->sum;
    struct watched_process *parent = sum->ppid != sum->pid ? process_table_get(table, sum->ppid) : NULL;

    report_death(table, sum, parent);

    /* One that readers know of stays until process_table_report has given it a last load event. */
    if (process->cgroup)
        return;

    if (parent) {
        add_counters(&parent->sum, sum);
        parent->ended += process->ended + 1;
    }
    remove_process(table, sum->pid);
}

static void report_oom_kill(struct process_table *table, const struct thread_report *report)
{
    struct watched_process *victim = process_table_get(table, report->pid);

    identify(table, victim);
    emit(table, &(struct event){.type = EVENT_OOM,
                                .pid = report->pid,
                                .oom = {.host = table->host,
                                        .name = victim ? victim->sum.name : report->name,
                                        .trigger = report->oom_trigger}});
}

static void merge_report(struct watched_process *process, const struct thread_report *report)
{
    struct thread_report before = process->sum;

    if (before.ppid != report->ppid || before.cgroup != report->cgroup || !streq(before.name, report->name))
        process->identity_changed = true;
    process->active = true;

    process->sum = *report;
    add_counters(&process->sum, &before);

    /* The thread that has been blocked for longest speaks for the process. */
    if (before.stuck > report->stuck || !report->tallies[TALLY_BLOCKED]) {
        process->sum.stuck = before.stuck;
        process->sum.call = before.call;
    }
}

void process_table_add(struct process_table *table, const struct thread_report *report)
{
    if (report->oom_victim) {
        report_oom_kill(table, report);
        return;
    }

    if (!report->niced)
        table->waited += (int64_t)report->tallies[TALLY_WAITED];
    if (!report->pid) /* it is outside our pid namespace */
        return;

    struct watched_process *process = map_make(&table->processes, KEY(report->pid), sizeof(*process));
    bool pid_reused = process->sum.started / USER_HZ_TICK != report->started / USER_HZ_TICK;
    if (pid_reused) {
        free(process->cgroup);
        *process = (struct watched_process){0};
    }

    /* Threads that exit together can each find that they were the last. */
    if (process->sum.last)
        return;

    merge_report(process, report);
    if (report->last)
        handle_exit(table, process);
}

static bool has_notable_counters(const struct watched_process *process, uint64_t interval)
{
    const __u64 *counters = process->sum.tallies;
    const struct tcp_counters *tcp = &process->tcp;
    uint64_t runnable = counters[TALLY_CPU] + counters[TALLY_WAITED];
    uint64_t io_bytes = counters[TALLY_READ] + counters[TALLY_WRITTEN] + counters[TALLY_OFFERED];

    return runnable >= interval * NOTABLE_RUNNABLE_PERCENT / 100 ||
           counters[TALLY_BLOCKED] >= interval * NOTABLE_BLOCKED_PERCENT / 100 ||
           io_bytes >= NOTABLE_IO_BYTES || counters[TALLY_FAULTS] >= NOTABLE_COUNT ||
           counters[TALLY_FORKS] >= NOTABLE_COUNT || tcp->connects >= NOTABLE_COUNT || tcp->retransmits ||
           tcp->no_port || process->unaccepted;
}

/* `fds` is 0 if they were not counted. */
static bool has_notable_levels(const struct watched_process *process, uint64_t fds)
{
    uint64_t now = resident_bytes(process), before = process->reported_resident;
    uint64_t threshold = before ? NOTABLE_RESIDENT_CHANGE : NOTABLE_RESIDENT;

    return MAX(now, before) - MIN(now, before) >= threshold || (fds && fds != process->reported_fds);
}

static int64_t rounded(uint64_t nanoseconds)
{
    return (int64_t)((nanoseconds + DURATION_RESOLUTION / 2) / DURATION_RESOLUTION * DURATION_RESOLUTION);
}

static const char *blocking_call(const struct thread_report *sum)
{
    if (!sum->tallies[TALLY_BLOCKED])
        return "";
    if (sum->call < 0)
        return "a page fault";
    return syscall_name((unsigned)sum->call % WATCHED_SYSCALLS) ?: "unknown";
}

static void emit_load(struct process_table *table, struct watched_process *process, uint64_t fds)
{
    const struct thread_report *sum = &process->sum;
    const struct tcp_counters *tcp = &process->tcp;
    const __u64 *counters = sum->tallies;
    struct address_text peer = show_address(address_of(tcp->family ?: AF_INET, tcp->peer, tcp->port));

    identify(table, process);
    map_make(&table->cgroups, bytes_of(process->cgroup), 1);

    struct load_fields load = {
        .host = table->host,
        .name = sum->name,
        .cpu = rounded(counters[TALLY_CPU]),
        .waited = rounded(counters[TALLY_WAITED]),
        .blocked = rounded(counters[TALLY_BLOCKED]),
        .call = blocking_call(sum),
        .stuck = rounded(sum->stuck),
        .blocker = sum->stuck > LOCK_SEARCH_DELAY ? proc_lock_holder(sum->pid) : 0,
        .switches = counters[TALLY_SWITCHES],
        .faults = counters[TALLY_FAULTS],
        .minor = counters[TALLY_MINOR],
        .read = counters[TALLY_READ],
        .written = counters[TALLY_WRITTEN],
        .offered = counters[TALLY_OFFERED],
        .forks = counters[TALLY_FORKS],
        .ended = process->ended,
        .resident = resident_bytes(process),
        .fds = fds,
        .fd_limit = fds ? proc_fd_limit(sum->pid) : 0,
        .connects = tcp->connects,
        .no_port = tcp->no_port,
        .retransmits = tcp->retransmits,
        .segments = tcp->segments,
        .peer = tcp->retransmits ? peer.text : "",
        .unaccepted = process->unaccepted,
        .gone = sum->last,
        .niced = sum->niced,
    };
    emit(table, &(struct event){.type = EVENT_LOAD, .pid = sum->pid, .load = load});

    process->reported_resident = load.resident;
    if (fds)
        process->reported_fds = fds;
}

static void report_process(struct process_table *table, struct watched_process *process, uint64_t interval,
                           bool sample_levels)
{
    bool notable = process->sum.last || has_notable_counters(process, interval);
    uint64_t fds = 0;

    if (sample_levels && process->active && !process->sum.last) {
        if (process->sum.fd_room > NR_OPEN_DEFAULT)
            fds = proc_count_fds(process->sum.pid);
        notable |= has_notable_levels(process, fds);
    }
    if (notable)
        emit_load(table, process, fds);

    process->sum.stuck = 0;
    process->unaccepted = 0;
    if (sample_levels)
        process->active = false;

    /* Amounts that are too small to report add up until the levels are next sampled, and are then dropped. */
    if (notable || sample_levels) {
        memset(process->sum.tallies, 0, sizeof(process->sum.tallies));
        process->tcp = (struct tcp_counters){0};
        process->ended = 0;
    }
}

int process_table_report(struct process_table *table, int64_t interval, bool sample_levels)
{
    /* This goes by index, because identify() can add an ancestor to the table. */
    for (size_t i = 0; i < table->processes.entries.count; i++)
        report_process(table, table->processes.entries.at[i].value, (uint64_t)interval, sample_levels);

    for (size_t i = table->processes.entries.count; i--;) {
        const struct watched_process *process = table->processes.entries.at[i].value;
        if (process->sum.last)
            remove_process(table, process->sum.pid);
    }

    table->deaths = 0;
    return table->result;
}

void process_table_reset(struct process_table *table)
{
    AUTO(pids) pids all = {0};

    /* This also drops the processes whose exit was missed. */
    map_clear(&table->processes, free_process);

    /* A process that holds much memory and sleeps has no reports, so it would never be in the stream. */
    processes_list("/proc", &all);
    vec_each(pid, &all) {
        struct watched_process *process = process_table_get(table, (uint32_t)*pid);
        if (process && resident_bytes(process) >= NOTABLE_RESIDENT)
            process->active = true;
        else
            remove_process(table, (uint32_t)*pid);
    }
}

void process_table_cleanup(struct process_table *table)
{
    map_clear(&table->processes, free_process);
    map_cleanup(&table->cgroups);
}
