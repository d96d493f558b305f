#include "collect/record/ebpf/recorder.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "collect/probe/probe.h"
#include "collect/record/ebpf/decode.h"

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
    uint64_t missed = check_misses ? probe_misses(recorder->bpf->obj, recorder->bpf->progs.on_free) : 0;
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
        tracker_sample_memory(recorder->tracker);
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

static void collect_counts(struct recorder *recorder)
{
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    AUTO_FREE struct call_count *per_cpu = xcalloc(cpus, sizeof(*per_cpu));
    for (uint32_t rule = 0; rule < RULE_COUNT; rule++)
        if (bpf_map_lookup_elem(bpf_map__fd(recorder->bpf->maps.counts), &rule, per_cpu) == 0)
            for (size_t cpu = 0; cpu < cpus; cpu++)
                if (per_cpu[cpu].calls)
                    tracker_count(recorder->tracker, syscall_name(rule) ?: "unknown", per_cpu[cpu].calls,
                                  per_cpu[cpu].errors);
}

static void report_open_requests(struct recorder *recorder)
{
    int map = bpf_map__fd(recorder->bpf->maps.uring_requests);
    struct uring_request request;
    for (uint64_t key, *previous = NULL; bpf_map_get_next_key(map, previous, &key) == 0; previous = &key)
        if (bpf_map_lookup_elem(map, &key, &request) == 0 &&
            syscall_at(request.rule)->rule.aspects != ASPECT_READS)
            tracker_unfinished(
                recorder->tracker,
                &(struct call){.syscall = syscall_at(request.rule), .time = host_now(), .pid = request.pid});
}

static void finish(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);
    record_bpf__detach(recorder->bpf);
    drain_fully(recorder);
    if (tracker_follows_any(recorder->tracker) && sweep(recorder, SWEEP_FLUSH) == 0)
        drain_fully(recorder);
    report_open_requests(recorder);
    report_loss(recorder, true);
    collect_counts(recorder);
    tracker_finish(recorder->tracker, host_now());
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

/* Linux 6.0 made requests as the program reads them, and 6.3 renamed the tracepoint. */
static bool follow_uring(struct record_bpf *bpf)
{
    if (!bpf->bss->uring_understood)
        return false;
    bpf->links.on_uring_complete =
        bpf_program__attach_raw_tracepoint(bpf->progs.on_uring_complete, "io_uring_complete");
    if (bpf->links.on_uring_complete)
        bpf->links.on_uring_submit =
            bpf_program__attach_raw_tracepoint(bpf->progs.on_uring_submit, "io_uring_submit_req")
                ?: bpf_program__attach_raw_tracepoint(bpf->progs.on_uring_submit, "io_uring_submit_sqe");
    return bpf->links.on_uring_submit;
}

static int attach(struct recorder *recorder)
{
    struct record_bpf *bpf = recorder->bpf;
    int error = record_bpf__attach(bpf);
    if (error)
        return probe_fail(error);
    if (follow_uring(bpf))
        decoder_follow_uring(recorder->decoder);
    if (access(CALIBRATION_NAME, F_OK) == 0 || !bpf->bss->names_cache)
        bpf_link__destroy(TAKE(bpf->links.on_free));
    recorder->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_record, recorder, NULL);
    return recorder->ring ? 0 : probe_fail(-errno);
}

/* See struct forbidden_key. */
#define KEYS_PER_FILE 2

static int forbid_file(int map, const mounts *table, const struct forbidden_file *file)
{
    const struct mount_entry *mount = mounts_find(table, file->path, NULL);
    struct forbidden_key key = {.inode = file->inode, .device = file->device};

    int error = bpf_map_update_elem(map, &key, "", BPF_ANY);
    if (error || !mount || mount->device == file->device)
        return error;

    key.device = mount->device;
    strncpy((char *)key.name_start, path_basename(file->path), sizeof(key.name_start) - 1);
    return bpf_map_update_elem(map, &key, "", BPF_ANY);
}

static int forbid(struct record_bpf *bpf, const forbidden_files *files)
{
    AUTO(mounts) mounts table = {0};
    int error = 0;

    mounts_read(&table);
    for (size_t i = 0; i < files->count && !error; i++)
        error = forbid_file(bpf_map__fd(bpf->maps.forbidden), &table, &files->at[i]);
    return error;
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
    bpf->rodata->enforcing = options->forbidden;
    bpf->rodata->wake_threshold = options->forbidden ? 0 : ring_size / 8;
    bpf_map__set_max_entries(bpf->maps.forbidden,
                             1 + KEYS_PER_FILE * (options->forbidden ? options->forbidden->count : 0));
    bpf->rodata->follow_cgroup = scope->kind == SCOPE_CGROUP;
    bpf_map__set_max_entries(bpf->maps.ring, ring_size);
    bpf_map__set_max_entries(bpf->maps.wanted, scope->kind == SCOPE_COMMAND ? 1 : 65536);
    bpf_program__set_autoattach(bpf->progs.on_uring_submit, false);
    bpf_program__set_autoattach(bpf->progs.on_uring_complete, false);
    bpf_program__set_autoattach(bpf->progs.sweep_tasks, false);
    bpf_program__set_autoattach(bpf->progs.sweep_files, false);
    int error = record_bpf__load(bpf);
    if (!error && options->forbidden)
        error = forbid(bpf, options->forbidden);
    if (!error && scope->kind == SCOPE_CGROUP)
        error = bpf_map_update_elem(bpf_map__fd(bpf->maps.cgroup), &first, &scope->cgroup->fd, BPF_ANY);
    /* With nothing wanted yet, this only tells the program our pid namespace and root. */
    if (error || sweep(recorder, SWEEP_ADOPT) < 0)
        return error ? probe_fail(error) : -1;
    return attach(recorder);
}

/* A process may fork between our listing it and adopting it, so this goes on until a listing brings nothing
 * new. */
static int adopt(struct recorder *recorder, const struct scope *scope)
{
    for (bool grew = true; grew;) {
        AUTO(pids) pids listed = {0};
        grew = false;
        scope_members(scope, &listed);
        drain_fully(recorder);
        vec_each(pid, &listed) {
            if (*pid == getpid() || tracker_follows(recorder->tracker, (uint32_t)*pid) ||
                bpf_map_update_elem(bpf_map__fd(recorder->bpf->maps.wanted), pid, "", BPF_NOEXIST) < 0)
                continue;
            grew = true;
            tracker_adopt(recorder->tracker, (uint32_t)*pid);
            if (scope->kind != SCOPE_COMMAND)
                tracker_adopt_mappings(recorder->tracker, *pid);
        }
        if (grew && sweep(recorder, scope->kind == SCOPE_COMMAND ? SWEEP_HOLD : SWEEP_ADOPT) < 0)
            return -1;
    }
    return probe_iterate(recorder->bpf->progs.sweep_files);
}

static int announce(struct recorder *recorder)
{
    AUTO(buf) struct buf limits = {0};
    if (!recorder->bpf->links.on_free)
        buf_item(&limits, "a path that another thread rewrites during unlink, rename and the like");
    return sink_backend(recorder->sink, host_now(), "record", RECORDER_COVERS, "", buf_bytes(&limits));
}

struct collector *recorder_start(const struct scope *scope, struct timeline *timeline,
                                 const struct recorder_options *options, record_stage_maker *make_stage)
{
    struct tracker_options tracking = {.translates_mounts = true, .make_stage = make_stage};
    struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){.collector = {.wake_fd = -1,
                                                .drain = drain,
                                                .members = members,
                                                .finish = finish,
                                                .release = release},
                                  .sink = timeline_sink(timeline)};
    recorder->tracker = tracker_new(timeline, &tracking);
    recorder->decoder = decoder_new(recorder->tracker);
    if (load(recorder, scope, options) < 0 || announce(recorder) < 0 || adopt(recorder, scope) < 0) {
        release(&recorder->collector);
        return NULL;
    }
    recorder->collector.wake_fd = ring_buffer__epoll_fd(recorder->ring);
    return &recorder->collector;
}
