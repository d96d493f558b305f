/*
 * Loads bpf/record.bpf.c, tells it which processes to follow, and drains its ring buffer into the decoder.
 * The top of that file explains how the recording works.
 */
#include "collect/record/ebpf/recorder.h"
#include "collect/record/ebpf/python_shapes.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "collect/probe/probe.h"
#include "collect/record/ebpf/decode.h"
#include "collect/record/ebpf/direct.h"

#include "generated/record.skel.h"

/* One drain takes at most this many records, so that the session stays responsive under any load. */
#define DRAIN_BATCH 20000
/* Looking for lines in this many bytes can take as long as one record does, so they count as one. */
#define PRINT_BYTES_PER_RECORD 64
/* Printed data fills the ring up to a half. If other records take it past this many eighths, we are too slow.
 */
#define CROWDED_EIGHTHS 5

/* The program wakes us when the ring is this fraction full. */
#define WAKE_DIVISOR 8
/* The most processes that can be adopted when we attach to some that are running. */
#define MAX_ADOPTED 65536
/* See struct forbidden_key. */
#define KEYS_PER_FILE 2

_Static_assert(RECORD_ASPECT_MEMORY == ASPECT_MEMORY && RECORD_ASPECT_READS == ASPECT_READS,
               "the BPF program has its own copy");

struct recorder {
    struct collector collector;
    struct sink *sink;
    struct record_bpf *bpf;
    struct ring_buffer *ring;
    struct tracker *tracker;
    struct record_decoder *decoder;

    size_t drained;    /* the number of records that the latest drain took */
    int64_t last_time; /* of the latest record */

    /* The totals that have been reported. */
    uint64_t lost;   /* records that did not fit in the ring */
    uint64_t missed; /* runs of a program that the kernel skipped */
    int64_t missed_checked_at;
};

/* Draining. */

static int on_record(void *context, void *data, size_t size)
{
    struct recorder *recorder = context;
    const struct record *record = data;

    /* What was printed before the ring got crowded is given up, to get to the other records in time. */
    if (record->kind != RECORD_PRINT) {
        recorder->last_time = record_decoder_take(recorder->decoder, record, size);
    } else if (record->time < __atomic_load_n(&recorder->bpf->bss->crowded_at, __ATOMIC_RELAXED)) {
        recorder->last_time = record_decoder_skip_print(recorder->decoder, record);
    } else {
        recorder->last_time = record_decoder_take(recorder->decoder, record, size);
        recorder->drained += size / PRINT_BYTES_PER_RECORD;
    }

    /* An error makes ring_buffer__consume() return. */
    recorder->drained++;
    return recorder->drained >= DRAIN_BATCH ? -EAGAIN : 0;
}

static void report_lost_records(struct recorder *recorder)
{
    uint64_t lost = __atomic_load_n(&recorder->bpf->bss->lost_records, __ATOMIC_ACQUIRE);
    if (lost <= recorder->lost)
        return;

    unsigned affects = 0;
    for (unsigned set = 0; set < LENGTH(recorder->bpf->bss->lost_aspects); set++)
        if (recorder->bpf->bss->lost_aspects[set])
            affects |= set;

    sink_lost(recorder->sink, lost - recorder->lost, affects & RECORDER_COVERS);
    recorder->lost = lost;
}

static void report_skipped_lookups(struct recorder *recorder)
{
    uint64_t count = recorder->bpf->bss->skipped_lookups;

    if (count)
        sink_emit(recorder->sink,
                  &(struct event){.type = EVENT_SKIPPED, .time = host_now(), .skipped.count = count});
}

static void report_missed_runs(struct recorder *recorder)
{
    /* on_cache_free is skipped when an interrupt frees memory while it runs, and that is never a path. */
    uint64_t missed = probe_misses(recorder->bpf->obj, recorder->bpf->progs.on_cache_free);

    if (missed > recorder->missed) {
        sink_lost(recorder->sink, missed - recorder->missed, RECORDER_COVERS);
        recorder->missed = missed;
    }
}

static int64_t drain(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);
    int64_t now = host_now();

    recorder->drained = 0;
    bool emptied = ring_buffer__consume(recorder->ring) >= 0;

    report_lost_records(recorder);
    if (now - recorder->missed_checked_at > SECOND) {
        report_missed_runs(recorder);
        recorder->missed_checked_at = now;
    }

    if (!emptied)
        return recorder->last_time;
    tracker_sample_memory(recorder->tracker);
    return now;
}

static void drain_fully(struct recorder *recorder)
{
    do
        drain(&recorder->collector);
    while (recorder->drained >= DRAIN_BATCH);
}

static int visit_tasks(struct recorder *recorder, enum iterator_job job)
{
    recorder->bpf->bss->iterator_job = job;
    return probe_iterate(recorder->bpf->progs.visit_tasks);
}

static void members(struct collector *collector, pids *live)
{
    tracker_members(CONTAINER_OF(collector, struct recorder, collector)->tracker, live);
}

/* Finishing. */

static void collect_counts(struct recorder *recorder)
{
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    AUTO_FREE struct call_count *per_cpu = xcalloc(cpus, sizeof(*per_cpu));

    for (uint32_t rule = 0; rule < RULE_COUNT; rule++) {
        if (bpf_map_lookup_elem(bpf_map__fd(recorder->bpf->maps.counts), &rule, per_cpu) < 0)
            continue;

        for (size_t cpu = 0; cpu < cpus; cpu++)
            if (per_cpu[cpu].calls)
                tracker_count(recorder->tracker, syscall_name(rule) ?: "unknown", per_cpu[cpu].calls,
                              per_cpu[cpu].errors);
    }
}

/* Reports the io_uring operations that never completed, except those that only read. */
static void report_unfinished_requests(struct recorder *recorder)
{
    int map = bpf_map__fd(recorder->bpf->maps.uring_requests);

    for (uint64_t key, *previous = NULL; bpf_map_get_next_key(map, previous, &key) == 0; previous = &key) {
        struct uring_request request;
        if (bpf_map_lookup_elem(map, &key, &request) < 0)
            continue;

        struct call call = {.syscall = syscall_at(request.rule), .time = host_now(), .pid = request.pid};
        if (call.syscall->rule.aspects != ASPECT_READS)
            tracker_unfinished(recorder->tracker, &call);
    }
}

static void finish(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);

    record_bpf__detach(recorder->bpf);
    drain_fully(recorder);

    /* Processes that are still running may have I/O that has not been reported yet. */
    if (tracker_follows_any(recorder->tracker) && visit_tasks(recorder, ITERATOR_FLUSH) == 0)
        drain_fully(recorder);

    report_unfinished_requests(recorder);
    report_lost_records(recorder);
    report_skipped_lookups(recorder);
    report_missed_runs(recorder);
    collect_counts(recorder);
    tracker_finish(recorder->tracker, host_now());
}

static void release(struct collector *collector)
{
    struct recorder *recorder = CONTAINER_OF(collector, struct recorder, collector);

    ring_buffer__free(recorder->ring);
    record_bpf__destroy(recorder->bpf);
    record_decoder_free(recorder->decoder);
    tracker_free(recorder->tracker);
    free(recorder);
}

/* Starting. */

/* For a map that is used as a set, and whose values are therefore one unused byte. */
static int add_key(int map, const void *key, uint64_t flags)
{
    return bpf_map_update_elem(map, key, &(uint8_t){0}, flags);
}

static int forbid_file(int map, const mounts *table, const struct forbidden_file *file)
{
    const struct mount_entry *mount = mounts_find(table, file->path, NULL);
    struct forbidden_key key = {.inode = file->inode, .device = file->device};

    int error = add_key(map, &key, BPF_ANY);
    if (error || !mount || mount->device == file->device)
        return error;

    key.device = mount->device;
    strncpy((char *)key.name_start, path_basename(file->path), sizeof(key.name_start) - 1);
    return add_key(map, &key, BPF_ANY);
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

static void configure(struct record_bpf *bpf, const struct scope *scope,
                      const struct recorder_options *options)
{
    uint32_t ring_size = probe_ring_size(options->buffer);
    size_t forbidden_count = options->forbidden ? options->forbidden->count : 0;

    for (unsigned i = 0; i < RULE_COUNT; i++)
        bpf->rodata->rules[i] = syscall_at(i)->rule;
    bpf->rodata->python_shape_count = python_shapes_fill(bpf->rodata->python_shapes);
    bpf->rodata->enforcing = options->forbidden;
    bpf->rodata->wake_threshold = options->forbidden ? 0 : ring_size / WAKE_DIVISOR;
    bpf->rodata->follow_cgroup = scope->kind == SCOPE_CGROUP;
    bpf->rodata->wants_environment = options->variables && options->variables->count;
    bpf->rodata->wants_prints = options->line_pattern;
    bpf->rodata->crowded_threshold = (uint64_t)ring_size / 8 * CROWDED_EIGHTHS;
    bpf_program__set_autoload(bpf->progs.on_print, options->line_pattern);

    /* No map may have a size of 0. */
    bpf_map__set_max_entries(bpf->maps.forbidden, 1 + KEYS_PER_FILE * forbidden_count);
    bpf_map__set_max_entries(bpf->maps.ring, ring_size);
    bpf_map__set_max_entries(bpf->maps.pids_to_adopt, scope->kind == SCOPE_COMMAND ? 1 : MAX_ADOPTED);

    bpf_program__set_autoattach(bpf->progs.on_uring_submit, false);
    bpf_program__set_autoattach(bpf->progs.on_uring_complete, false);
    bpf_program__set_autoattach(bpf->progs.visit_tasks, false);
    bpf_program__set_autoattach(bpf->progs.visit_files, false);
}

static int load(struct recorder *recorder, const struct scope *scope, const struct recorder_options *options)
{
    probe_prepare();
    AUTO(kernel_types) struct kernel_types *types = kernel_types_new();
    const struct bpf_object_open_opts *open_options = kernel_types_open_options(types);
    struct record_bpf *bpf = recorder->bpf = probe_has_direct_reads(types)
                                                 ? record_direct_open(open_options)
                                                 : record_bpf__open_opts(open_options);
    if (!bpf)
        return probe_fail(-errno);
    configure(bpf, scope, options);

    int error = kernel_types_select(types, bpf->obj);
    if (!error)
        error = record_bpf__load(bpf);
    if (!error && options->forbidden)
        error = forbid(bpf, options->forbidden);
    if (!error && scope->kind == SCOPE_CGROUP)
        error = bpf_map_update_elem(bpf_map__fd(bpf->maps.followed_cgroup), &(uint32_t){0},
                                    &scope->cgroup->fd, BPF_ANY);
    if (error)
        return probe_fail(error);

    /* With no pids to adopt yet, this only lets the program learn our pid namespace, root and mounts. */
    return visit_tasks(recorder, ITERATOR_ADOPT);
}

/* Returns whether the operations of io_uring will be recorded. */
static bool attach_uring(struct record_bpf *bpf)
{
    if (!bpf->bss->uring_supported)
        return false;

    bpf->links.on_uring_complete =
        bpf_program__attach_raw_tracepoint(bpf->progs.on_uring_complete, "io_uring_complete");
    if (!bpf->links.on_uring_complete)
        return false;

    /* The tracepoint had the second name before Linux 6.3. */
    struct bpf_program *on_submit = bpf->progs.on_uring_submit;
    bpf->links.on_uring_submit = bpf_program__attach_raw_tracepoint(on_submit, "io_uring_submit_req");
    if (!bpf->links.on_uring_submit)
        bpf->links.on_uring_submit = bpf_program__attach_raw_tracepoint(on_submit, "io_uring_submit_sqe");
    return bpf->links.on_uring_submit;
}

/* Lets on_cache_free find the slab cache of struct filename, and detaches it if it cannot. */
static void calibrate_filenames(struct record_bpf *bpf)
{
    if (access(CALIBRATION_PATH, F_OK) == 0 || !bpf->bss->filename_cache)
        bpf_link__destroy(TAKE(bpf->links.on_cache_free));
}

static int attach(struct recorder *recorder)
{
    struct record_bpf *bpf = recorder->bpf;

    int error = record_bpf__attach(bpf);
    if (error)
        return probe_fail(error);

    if (attach_uring(bpf))
        record_decoder_follow_uring(recorder->decoder);
    calibrate_filenames(bpf);

    recorder->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_record, recorder, NULL);
    return recorder->ring ? 0 : probe_fail(-errno);
}

static int announce(struct recorder *recorder)
{
    AUTO(buf) struct buf limits = {0};

    if (!recorder->bpf->links.on_cache_free)
        buf_item(&limits, "a path that another thread rewrites during unlink, rename and the like");
    struct collector_facts facts = {
        .name = "record", .covers = RECORDER_COVERS, .limits = buf_bytes(&limits), .lookups = true};
    return sink_collector_facts(recorder->sink, host_now(), &facts);
}

/* Adds the processes in scope that are not followed yet to pids_to_adopt. Returns whether there were any. */
static bool list_new_processes(struct recorder *recorder, const struct scope *scope)
{
    AUTO(pids) pids listed = {0};
    bool any = false;

    /* The drain tells the tracker of the children that the program follows already. */
    scope_members(scope, &listed);
    drain_fully(recorder);

    vec_each(pid, &listed) {
        if (*pid == getpid() || tracker_follows(recorder->tracker, (uint32_t)*pid))
            continue;
        if (add_key(bpf_map__fd(recorder->bpf->maps.pids_to_adopt), pid, BPF_NOEXIST) < 0)
            continue;

        any = true;
        tracker_adopt(recorder->tracker, (uint32_t)*pid);
        if (scope->kind != SCOPE_COMMAND)
            tracker_adopt_mappings(recorder->tracker, *pid);
    }
    return any;
}

/* Starts following the processes in scope, and reports the files that they have open. */
static int adopt(struct recorder *recorder, const struct scope *scope)
{
    /* Until its exec, a command's process is running our own code. */
    enum iterator_job job = scope->kind == SCOPE_COMMAND ? ITERATOR_ADOPT_AT_EXEC : ITERATOR_ADOPT;

    /* A process may fork between being listed and being adopted, so this repeats until a listing has nothing
     * new. */
    while (list_new_processes(recorder, scope))
        if (visit_tasks(recorder, job) < 0)
            return -1;

    /* A listing that fails is empty, and a recording of nothing would pass every prohibition. */
    if (scope->kind == SCOPE_COMMAND && !tracker_follows(recorder->tracker, (uint32_t)scope->pid))
        return fail("cannot list the processes of the command");

    return probe_iterate(recorder->bpf->progs.visit_files);
}

struct collector *recorder_start(const struct scope *scope, struct timeline *timeline,
                                 const struct recorder_options *options, record_stage_maker *make_stage)
{
    struct tracker_options tracking = {
        .translates_mounts = true,
        .make_stage = make_stage,
        .variables = options->variables,
        .line_pattern = options->line_pattern,
    };
    struct recorder *recorder = NEW(struct recorder);

    *recorder = (struct recorder){
        .collector =
            {.wake_fd = -1, .drain = drain, .members = members, .finish = finish, .release = release},
        .sink = timeline_sink(timeline),
    };
    recorder->tracker = tracker_new(timeline, &tracking);
    recorder->decoder = record_decoder_new(recorder->tracker);

    if (load(recorder, scope, options) < 0 || attach(recorder) < 0 || announce(recorder) < 0 ||
        adopt(recorder, scope) < 0) {
        release(&recorder->collector);
        return NULL;
    }

    recorder->collector.wake_fd = ring_buffer__epoll_fd(recorder->ring);
    return &recorder->collector;
}
