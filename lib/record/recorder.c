#include "record/recorder.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "probe/probe.h"
#include "record/decode.h"

#include "generated/record.skel.h"

/* One drain takes at most this many records, so that the session stays responsive under any load. */
#define DRAIN_BATCH 20000

struct recorder {
    struct collector collector;
    struct sink *sink;
    struct record_bpf *bpf;
    struct ring_buffer *ring;
    struct tracker *tracker;
    struct decoder *decoder;
    size_t batch;
    int64_t reached, checked_misses;
    uint64_t lost, missed;
};

static int on_record(void *context, void *data, size_t size)
{
    struct recorder *recorder = context;
    recorder->reached = decoder_take(recorder->decoder, data, size);
    return ++recorder->batch == DRAIN_BATCH ? -EAGAIN : 0;
}

static void report_loss(struct recorder *recorder, bool check_misses)
{
    uint64_t lost = __atomic_load_n(&recorder->bpf->bss->lost_records, __ATOMIC_ACQUIRE);
    if (lost > recorder->lost) {
        unsigned affects = 0;
        for (unsigned set = 0; set < LENGTH(recorder->bpf->bss->lost_aspects); set++)
            affects |= recorder->bpf->bss->lost_aspects[set] ? set : 0;
        sink_lost(recorder->sink, lost - recorder->lost, affects & RECORDER_COVERS);
        recorder->lost = lost;
    }
    uint64_t missed = check_misses ? probe_misses(recorder->bpf->obj) : 0;
    if (missed > recorder->missed) {
        sink_lost(recorder->sink, missed - recorder->missed, RECORDER_COVERS);
        recorder->missed = missed;
    }
}

static int64_t drain(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);
    int64_t now = host_now();
    bool check_misses = now - recorder->checked_misses > SECOND;
    recorder->batch = 0;
    bool emptied = ring_buffer__consume(recorder->ring) >= 0;
    report_loss(recorder, check_misses);
    if (emptied)
        sample_memory(recorder->tracker);
    if (check_misses)
        recorder->checked_misses = now;
    return emptied ? now : recorder->reached;
}

static void drain_fully(struct recorder *recorder)
{
    do
        drain(&recorder->collector);
    while (recorder->batch == DRAIN_BATCH);
}

static int sweep(struct recorder *recorder, enum sweep kind)
{
    recorder->bpf->bss->sweep = kind;
    return probe_iterate(recorder->bpf->progs.sweep_tasks);
}

struct counted {
    const char *name;
    struct call_count count;
};

static int by_calls(const void *left, const void *right)
{
    const struct counted *a = left, *b = right;
    return COMPARE(b->count.calls, a->count.calls) ?: strcmp(a->name, b->name);
}

static void report_counts(struct recorder *recorder)
{
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    CLEANUP(heap) struct call_count *per_cpu = xcalloc(cpus, sizeof(*per_cpu));
    VEC(struct counted) all = {0};
    for (uint32_t rule = 0; rule < RULE_COUNT; rule++) {
        struct counted sum = {syscall_name(rule) ?: "unknown"};
        if (bpf_map_lookup_elem(bpf_map__fd(recorder->bpf->maps.counts), &rule, per_cpu) < 0)
            continue;
        for (size_t cpu = 0; cpu < cpus; cpu++) {
            sum.count.calls += per_cpu[cpu].calls;
            sum.count.errors += per_cpu[cpu].errors;
        }
        if (sum.count.calls)
            vec_push(&all, sum);
    }
    vec_sort(&all, by_calls);
    int64_t now = host_now();
    vec_each(item, &all)
        sink_emit(recorder->sink,
                  &(struct event){EVENT_SYSCALL, .time = now,
                                  .syscall = {item->name, item->count.calls, item->count.errors}});
    free(all.at);
}

static void finish(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);
    record_bpf__detach(recorder->bpf);
    drain_fully(recorder);
    if (recorder->tracker->processes.entries.count && sweep(recorder, SWEEP_FLUSH) == 0)
        drain_fully(recorder);
    report_loss(recorder, true);
    report_counts(recorder);
}

static void members(struct collector *collector, pids *live)
{
    tracker_members(CONTAINER_OF(collector, struct recorder, collector)->tracker, live);
}

static void release(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);
    ring_buffer__free(recorder->ring);
    record_bpf__destroy(recorder->bpf);
    decoder_free(recorder->decoder);
    tracker_free(recorder->tracker);
    free(recorder);
}

static int load(struct recorder *recorder, const struct scope *scope, const struct recorder_options *options)
{
    uint32_t ring_size = probe_ring_size(options->buffer), first = 0;
    probe_prepare();
    struct record_bpf *bpf = recorder->bpf = record_bpf__open();
    if (!bpf)
        return probe_fail(-errno);
    for (unsigned i = 0; i < RULE_COUNT; i++)
        bpf->rodata->rules[i] = syscall_at(i)->rule;
    bpf->rodata->wake_threshold = ring_size / 8;
    bpf->rodata->follow_cgroup = scope->kind == SCOPE_CGROUP;
    bpf_map__set_max_entries(bpf->maps.ring, ring_size);
    bpf_map__set_max_entries(bpf->maps.wanted, scope->kind == SCOPE_COMMAND ? 1 : 65536);
    bpf_program__set_autoattach(bpf->progs.sweep_tasks, false);
    bpf_program__set_autoattach(bpf->progs.sweep_files, false);
    int error = record_bpf__load(bpf);
    if (!error && scope->kind == SCOPE_CGROUP)
        error = bpf_map_update_elem(bpf_map__fd(bpf->maps.cgroup), &first, &scope->cgroup->fd, BPF_ANY);
    /* With nothing wanted yet, this only tells the program our pid namespace and root. */
    if (error || sweep(recorder, SWEEP_ADOPT) < 0)
        return error ? probe_fail(error) : -1;
    if ((error = record_bpf__attach(bpf)))
        return probe_fail(error);
    recorder->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_record, recorder, NULL);
    return recorder->ring ? 0 : probe_fail(-errno);
}

/* A process may fork between our listing it and adopting it, so this goes on until a listing brings nothing
 * new. */
static int adopt(struct recorder *recorder, const struct scope *scope)
{
    for (bool grew = true; grew;) {
        CLEANUP(pids) pids listed = {0};
        grew = false;
        scope_members(scope, &listed);
        drain_fully(recorder);
        vec_each(pid, &listed) {
            if (*pid == getpid() || map_get(&recorder->tracker->processes, KEY(*pid)) ||
                bpf_map_update_elem(bpf_map__fd(recorder->bpf->maps.wanted), pid, "", BPF_NOEXIST) < 0)
                continue;
            grew = true;
            tracker_process(recorder->tracker, (uint32_t)*pid);
            if (scope->kind != SCOPE_COMMAND)
                report_existing_mappings(recorder->tracker, *pid);
        }
        if (grew && sweep(recorder, scope->kind == SCOPE_COMMAND ? SWEEP_HOLD : SWEEP_ADOPT) < 0)
            return -1;
    }
    return probe_iterate(recorder->bpf->progs.sweep_files);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){{-1, drain, members, NULL, finish, release}, timeline_sink(timeline)};
    recorder->tracker = tracker_new(timeline);
    recorder->decoder = decoder_new(recorder->tracker);
    if (load(recorder, scope, options) < 0 || sink_collector(recorder->sink, "record", RECORDER_COVERS) < 0 ||
        adopt(recorder, scope) < 0) {
        release(&recorder->collector);
        return NULL;
    }
    recorder->collector.wake_fd = ring_buffer__epoll_fd(recorder->ring);
    return &recorder->collector;
}

struct collector_plan recorder_plan(const struct recorder_options *options)
{
    return (struct collector_plan){"record", RECORDER_COVERS, true, start, options};
}
