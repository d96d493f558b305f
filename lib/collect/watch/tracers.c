/* The user-space side of bpf/watch.bpf.c. */
#include "collect/watch/tracers.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"
#include "collect/probe/probe.h"
#include "collect/probe/syscall_names.h"

#include "generated/watch.skel.h"

#define READ_SIZE (32 * KIB)

struct tracers {
    struct watch_bpf *bpf;
    struct ring_buffer *exits;
    struct process_table *table; /* during tracers_collect */
    struct buf reports;          /* the iterator's output, an array of struct thread_report */

    /* The program's totals as they were last reported. */
    struct latency_histograms reported;
    uint64_t lost_exits;
};

static int handle_exit(void *context, void *report, size_t size)
{
    struct tracers *tracers = context;

    process_table_add(tracers->table, report);
    return 0;
}

/* Runs the task iterator, and leaves its output in tracers->reports. */
static int iterate_threads(struct tracers *tracers)
{
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(tracers->bpf->links.report_threads));

    tracers->reports.size = 0;
    while (fd >= 0) {
        ssize_t count = read(fd, buf_reserve(&tracers->reports, READ_SIZE), READ_SIZE);
        if (count == 0)
            return 0;
        if (count > 0)
            tracers->reports.size += (size_t)count;
        else if (errno != EAGAIN)
            break;
    }
    return fail_errno("cannot list the threads");
}

static enum sleep_kind sleep_kind_of(const char *syscall)
{
    /* The wait for a file lock is interruptible, but it is a problem. */
    if (streq(syscall, "flock") || streq(syscall, "fcntl"))
        return SLEEP_BLOCKS;

    /* A parent's wait for its vfork child is uninterruptible, but it is normal. */
    if (streq(syscall, "vfork") || starts_with(syscall, "clone"))
        return SLEEP_NEVER_BLOCKS;

    return SLEEP_BLOCKS_IF_UNINTERRUPTIBLE;
}

/* Returns 0 or a negative errno. */
static int load(struct tracers *tracers)
{
    struct watch_bpf *bpf = tracers->bpf = watch_bpf__open();
    if (!bpf)
        return -errno;

    for (unsigned number = 0; number < WATCHED_SYSCALLS; number++)
        bpf->rodata->sleep_kinds[number] = sleep_kind_of(syscall_name(number) ?: "");

    int error = watch_bpf__load(bpf);
    if (!error)
        error = watch_bpf__attach(bpf);
    if (error)
        return error;

    tracers->exits = ring_buffer__new(bpf_map__fd(bpf->maps.exits), handle_exit, tracers, NULL);
    return tracers->exits ? 0 : -errno;
}

struct tracers *tracers_start(void)
{
    AUTO(tracers) struct tracers *tracers = NEW(struct tracers);

    probe_prepare();
    int error = load(tracers);
    if (error) {
        probe_fail(error);
        return NULL;
    }

    /* The first run only takes each thread's baseline. */
    return iterate_threads(tracers) < 0 ? NULL : TAKE(tracers);
}

/* Empties the map tcp_by_pid. The loop has a limit because the program adds to the map meanwhile. */
static void collect_tcp(struct tracers *tracers, struct process_table *table)
{
    const struct bpf_map *map = tracers->bpf->maps.tcp_by_pid;

    for (uint32_t i = 0; i < bpf_map__max_entries(map); i++) {
        struct tcp_counters counters;
        uint32_t pid;
        if (bpf_map_get_next_key(bpf_map__fd(map), NULL, &pid) < 0 ||
            bpf_map_lookup_and_delete_elem(bpf_map__fd(map), &pid, &counters) < 0)
            return;

        /* Only connects can be left from an earlier interval: any of the others led to a load event. */
        struct watched_process *process = process_table_get(table, pid);
        if (process) {
            counters.connects += process->tcp.connects;
            process->tcp = counters;
        }
    }
}

int tracers_collect(struct tracers *tracers, struct process_table *table)
{
    tracers->table = table;
    if (iterate_threads(tracers) < 0)
        return -1;

    const struct thread_report *reports = (const void *)tracers->reports.data;
    for (size_t i = 0; i < tracers->reports.size / sizeof(*reports); i++)
        process_table_add(table, &reports[i]);
    collect_tcp(tracers, table);
    ring_buffer__consume(tracers->exits);

    uint64_t lost = tracers->bpf->bss->lost_exits - tracers->lost_exits;
    tracers->lost_exits += lost;
    return lost ? sink_lost(table->sink, lost, 0) : 0;
}

/* Lists how much each bucket has grown since `reported`, which is updated. Trailing zeros are left out. */
static void format_growth(const __u64 totals[LATENCY_BUCKETS], __u64 reported[LATENCY_BUCKETS],
                          struct buf *text)
{
    size_t size_without_zeros = 0;

    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        if (bucket)
            buf_char(text, ' ');
        buf_decimal(text, totals[bucket] - reported[bucket]);
        if (totals[bucket] > reported[bucket])
            size_without_zeros = text->size;
        reported[bucket] = totals[bucket];
    }
    text->size = size_without_zeros;
}

int tracers_report_latencies(struct tracers *tracers, const struct process_table *table)
{
    static const char *const names[LATENCY_KINDS] = {
        [LATENCY_RUNQUEUE] = "runqueue",
        [LATENCY_BLOCK_IO] = "block",
        [LATENCY_SYSCALL] = "syscall",
    };
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    AUTO_FREE struct latency_histograms *per_cpu = xcalloc(cpus, sizeof(*per_cpu));

    if (bpf_map_lookup_elem(bpf_map__fd(tracers->bpf->maps.histograms), &(uint32_t){0}, per_cpu) < 0)
        return fail_errno("cannot read the histograms");

    for (size_t kind = 0; kind < LATENCY_KINDS; kind++) {
        __u64 totals[LATENCY_BUCKETS] = {0};
        for (size_t cpu = 0; cpu < cpus; cpu++)
            for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
                totals[bucket] += per_cpu[cpu].counts[kind][bucket];

        AUTO(buf) struct buf counts = {0};
        format_growth(totals, tracers->reported.counts[kind], &counts);
        if (!counts.size)
            continue;

        struct event event = {
            .type = EVENT_LATENCY,
            .time = table->time,
            .latency = {.host = table->host, .of = names[kind], .counts = buf_text(&counts)},
        };
        if (sink_emit(table->sink, &event) < 0)
            return -1;
    }
    return 0;
}

void tracers_free(struct tracers *tracers)
{
    if (!tracers)
        return;

    ring_buffer__free(tracers->exits);
    watch_bpf__destroy(tracers->bpf);
    buf_cleanup(&tracers->reports);
    free(tracers);
}
