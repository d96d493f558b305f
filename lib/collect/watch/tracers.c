#include "collect/watch/tracers.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"
#include "collect/probe/probe.h"
#include "collect/probe/syscall_names.h"

#include "generated/watch.skel.h"

struct tracers {
    struct watch_bpf *bpf;
    struct ring_buffer *ends;
    struct census *census;
    struct buf swept;
    struct histograms reported;
    uint64_t lost;
};

static int on_end(void *context, void *report, size_t size)
{
    census_add(((struct tracers *)context)->census, report);
    return 0;
}

static int sweep(struct tracers *tracers)
{
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(tracers->bpf->links.sweep));
    ssize_t count = -1;
    tracers->swept.size = 0;
    while (fd >= 0 && ((count = read(fd, buf_reserve(&tracers->swept, 32 * KIB), 32 * KIB)) > 0 ||
                       (count && errno == EAGAIN)))
        tracers->swept.size += (size_t)MAX(count, 0);
    return count < 0 ? fail_errno("cannot list the threads") : 0;
}

/* A parent waits uninterruptibly for its vfork child, which is no trouble. Waiting for a file lock is. */
static enum sleep_kind sleep_kind_of(const char *name)
{
    if (streq(name, "flock") || streq(name, "fcntl"))
        return SLEEP_BLOCKS;
    return streq(name, "vfork") || starts_with(name, "clone") ? SLEEP_NEVER_BLOCKS : SLEEP_BY_STATE;
}

struct tracers *tracers_start(void)
{
    AUTO(tracers) struct tracers *tracers = NEW(struct tracers);
    probe_prepare();
    struct watch_bpf *bpf = tracers->bpf = watch_bpf__open();
    for (unsigned i = 0; bpf && i < WATCHED_CALLS; i++)
        bpf->rodata->sleep_kinds[i] = sleep_kind_of(syscall_name(i) ?: "");
    int error = !bpf ? -errno : watch_bpf__load(bpf) ?: watch_bpf__attach(bpf);
    if (!error && !(tracers->ends = ring_buffer__new(bpf_map__fd(bpf->maps.ends), on_end, tracers, NULL)))
        error = -errno;
    return (error ? probe_fail(error) : sweep(tracers)) < 0 ? NULL : TAKE(tracers);
}

static void collect_network(struct tracers *tracers, struct census *census)
{
    int map = bpf_map__fd(tracers->bpf->maps.network);
    struct network_tallies more;
    uint32_t pid;
    for (uint32_t left = bpf_map__max_entries(tracers->bpf->maps.network);
         left && bpf_map_get_next_key(map, NULL, &pid) == 0 &&
         bpf_map_lookup_and_delete_elem(map, &pid, &more) == 0;
         left--) {
        struct subject *subject = census_subject(census, pid);
        if (!subject)
            continue;
        more.connects += subject->network.connects;
        subject->network = more;
    }
}

int tracers_collect(struct tracers *tracers, struct census *census)
{
    tracers->census = census;
    if (sweep(tracers) < 0)
        return -1;
    for (size_t at = 0; at + sizeof(struct thread_report) <= tracers->swept.size;
         at += sizeof(struct thread_report))
        census_add(census, (const void *)(tracers->swept.data + at));
    collect_network(tracers, census);
    ring_buffer__consume(tracers->ends);
    uint64_t lost = tracers->bpf->bss->lost_ends - tracers->lost;
    tracers->lost += lost;
    return lost ? sink_lost(census->sink, lost, 0) : 0;
}

int tracers_report_latencies(struct tracers *tracers, const struct census *census)
{
    static const char *const names[HISTOGRAM_COUNT] = {"runqueue", "block", "syscall"};
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    AUTO_FREE struct histograms *per_cpu = xcalloc(cpus, sizeof(*per_cpu));
    if (bpf_map_lookup_elem(bpf_map__fd(tracers->bpf->maps.histograms), &(uint32_t){0}, per_cpu) < 0)
        return fail_errno("cannot read the histograms");
    for (size_t which = 0; which < HISTOGRAM_COUNT; which++) {
        AUTO(buf) struct buf counts = {0};
        size_t needed = 0;
        for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
            __u64 total = 0, *reported = &tracers->reported.counts[which][bucket];
            for (size_t cpu = 0; cpu < cpus; cpu++)
                total += per_cpu[cpu].counts[which][bucket];
            buf_puts(&counts, bucket ? " " : "");
            buf_decimal(&counts, total - *reported);
            needed = total > *reported ? counts.size : needed;
            *reported = total;
        }
        counts.size = needed;
        if (needed && sink_emit(census->sink, &(struct event){.type = EVENT_LATENCY,
                                                              .time = census->time,
                                                              .latency = {.host = census->host,
                                                                          .of = names[which],
                                                                          .counts = buf_text(&counts)}}) < 0)
            return -1;
    }
    return 0;
}

void tracers_free(struct tracers *tracers)
{
    if (!tracers)
        return;
    ring_buffer__free(tracers->ends);
    watch_bpf__destroy(tracers->bpf);
    buf_cleanup(&tracers->swept);
    free(tracers);
}
