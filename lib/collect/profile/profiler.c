#include "collect/profile/profiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/path.h"
#include "base/units.h"
#include "collect/profile/rings.h"
#include "collect/symbols/table.h"
#include "collect/symbols/unwind.h"

#define FRAME_LIMIT 256
/* Other events wait this long for samples whose symbols are being loaded; later ones come out of order. */
#define LAG_LIMIT SECOND
/* A binary is opened this soon after it is mapped, which is how one that is then deleted keeps its names. */
#define READ_INTERVAL_MS 10

struct space {
    regions map;
    char name[16];
    size_t threads;
};

struct profiler {
    struct collector collector;
    struct sink *sink;
    struct rings *rings;
    int64_t period;
    pthread_t thread;
    bool running;
    atomic_bool stopping;
    _Atomic int64_t reached;
    struct binaries binaries;
    struct map spaces; /* by pid */
    struct map unreadable;
    symbol_table kernel;
    char *kernel_names;
    struct buf stack, libraries;
};

/* The records of perf_event_open(2). */
struct mmap_record {
    uint32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct task_record {
    uint32_t pid, ppid, tid, ptid;
};

struct name_record {
    uint32_t pid, tid;
    char name[];
};

static struct space *space_of(struct profiler *profiler, uint32_t pid)
{
    return map_make(&profiler->spaces, KEY(pid), sizeof(struct space));
}

static void free_space(void *space)
{
    if (space)
        free(((struct space *)space)->map.at);
    free(space);
}

static void add_mapping(struct profiler *profiler, uint32_t pid, const struct mapping *mapping)
{
    AUTO_FREE char *link = xprintf("/proc/%u/map_files/%llx-%llx", pid, (unsigned long long)mapping->start,
                                   (unsigned long long)mapping->end);
    struct region region = {.start = mapping->start, .end = mapping->end, .offset = mapping->offset};
    if (mapping->inode || streq(mapping->path, "[vdso]"))
        region.binary = binaries_get(&profiler->binaries, &(struct binary_id){.path = mapping->path,
                                                                              .device = mapping->device,
                                                                              .inode = mapping->inode,
                                                                              .fallback = link});
    regions_add(&space_of(profiler, pid)->map, region);
}

static void add_frame(struct profiler *profiler, const char *function, const char *library)
{
    buf_item(&profiler->stack, function);
    buf_item(&profiler->libraries, library);
}

static void add_kernel_frames(struct profiler *profiler, const uint64_t *addresses, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (addresses[i] >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (!profiler->kernel_names)
            symbol_table_load_kernel(&profiler->kernel, &profiler->kernel_names);
        add_frame(profiler, symbol_table_find(&profiler->kernel, addresses[i] - (i > 1)) ?: "[kernel]",
                  "[kernel]");
    }
}

static void report_unreadable(struct profiler *profiler, const struct event *sample,
                              const struct binary *binary)
{
    bool *reported = map_make(&profiler->unreadable, bytes_of(binary_path(binary)), sizeof(bool));
    AUTO_FREE char *reason =
        *reported ? NULL : xprintf("%s was gone before its symbols could be read", binary_path(binary));
    if (reason)
        sink_blind(profiler->sink, (struct blind_spot){.time = sample->time,
                                                       .pid = sample->pid,
                                                       .affects = ASPECT_SAMPLES,
                                                       .reason = reason});
    *reported = true;
}

/* `words` holds the ABI, the registers, the size of the stack's copy, the copy, and how much of it is real.
 */
static void add_user_frames(struct profiler *profiler, const struct event *sample, const uint64_t *words)
{
    struct snapshot snapshot = {0};
    struct frame frames[FRAME_LIMIT];
    uint64_t abi = *words++;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    for (const int *number = sampled_registers; *number >= 0; number++)
        snapshot.registers[*number] = *words++;
    snapshot.stack_start = snapshot.registers[REGISTER_SP];
    if (*words)
        snapshot.stack = (struct bytes){(const char *)(words + 1), words[1 + *words / sizeof(*words)]};
    size_t count = unwind(&space_of(profiler, sample->pid)->map, &snapshot, frames,
                          abi == PERF_SAMPLE_REGS_ABI_64 ? FRAME_LIMIT : 1);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        add_frame(profiler, frame->function,
                  frame->binary ? path_basename(binary_path(frame->binary)) : "[unknown]");
        if (frame->binary && !binary_is_readable(frame->binary))
            report_unreadable(profiler, sample, frame->binary);
    }
}

static void on_sample(struct profiler *profiler, const uint64_t *words, int64_t time)
{
    const struct name_record *ids = (const void *)words;
    struct event event = {.type = EVENT_SAMPLE,
                          .pid = ids->pid,
                          .tid = ids->tid == ids->pid ? 0 : ids->tid,
                          .time = time + host_clock_offset()};
    if (ids->pid == UINT32_MAX) /* a process in the last steps of its exit */
        event.pid = event.tid = 0;
    profiler->stack.size = profiler->libraries.size = 0;
    add_kernel_frames(profiler, words + 3, words[2]);
    add_user_frames(profiler, &event, words + 3 + words[2]);
    const struct space *space = map_get(&profiler->spaces, KEY(event.pid));
    event.sample = (struct sample_fields){.command = space ? space->name : "",
                                          .period = profiler->period,
                                          .stack = buf_bytes(&profiler->stack),
                                          .libraries = buf_bytes(&profiler->libraries)};
    if (profiler->stack.size)
        sink_emit(profiler->sink, &event);
}

static void on_task(struct profiler *profiler, const struct task_record *task, bool born)
{
    struct space *space = space_of(profiler, task->pid);
    if (born && task->pid != task->ppid) {
        const struct space *parent = space_of(profiler, task->ppid);
        regions_copy(&space->map, &parent->map);
        memcpy(space->name, parent->name, sizeof(space->name));
        space->threads = 1;
    } else if (born) {
        space->threads++;
    } else if (space->threads-- <= 1) {
        free_space(map_remove(&profiler->spaces, KEY(task->pid)));
    }
}

static void on_record(void *context, const struct perf_event_header *record, int64_t time)
{
    struct profiler *profiler = context;
    const void *body = record + 1;
    if (record->type == PERF_RECORD_SAMPLE) {
        on_sample(profiler, body, time);
    } else if (record->type == PERF_RECORD_MMAP2) {
        const struct mmap_record *mapped = body;
        add_mapping(profiler, mapped->pid,
                    &(struct mapping){.start = mapped->address,
                                      .end = mapped->address + mapped->size,
                                      .offset = mapped->offset,
                                      .device = (uint64_t)mapped->major << 20 | mapped->minor,
                                      .inode = mapped->inode,
                                      .path = (char *)mapped->path});
    } else if (record->type == PERF_RECORD_COMM) {
        const struct name_record *named = body;
        struct space *space = space_of(profiler, named->pid);
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            *space = (struct space){.map = {.at = space->map.at, .count = 0, .room = space->map.room},
                                    .threads = 1};
        if (named->pid == named->tid)
            snprintf(space->name, sizeof(space->name), "%s", named->name);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        on_task(profiler, body, record->type == PERF_RECORD_FORK);
    } else if (record->type == PERF_RECORD_LOST) {
        sink_lost(profiler->sink, ((const uint64_t *)body)[1], ASPECT_SAMPLES);
    }
}

/* A thread of its own, because parsing a large binary would hold up the other collectors. */
static void *read_until_stopped(void *context)
{
    struct profiler *profiler = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), -10);
    WITH_RIGHTS(profiler->binaries.rights);
    while (!profiler->stopping) {
        rings_wait(profiler->rings, READ_INTERVAL_MS);
        int64_t now = host_monotonic();
        rings_read(profiler->rings, now, on_record, profiler);
        profiler->reached = now + host_clock_offset();
    }
    rings_read(profiler->rings, INT64_MAX, on_record, profiler);
    return NULL;
}

static void learn_running(struct profiler *profiler, const struct scope *scope)
{
    AUTO(pids) pids members = {0};
    scope_members(scope, &members);
    vec_each(pid, &members) {
        AUTO(mappings) mappings all = {0};
        AUTO(buf) struct buf status = {0};
        struct space *space = space_of(profiler, (uint32_t)*pid);
        if (process_read(*pid, "status", &status) == 0 && starts_with(buf_text(&status), "Name:\t"))
            snprintf(space->name, sizeof(space->name), "%.*s", (int)strcspn(status.data + 6, "\n"),
                     status.data + 6);
        space->threads = process_figure(buf_text(&status), "\nThreads:");
        process_mappings(*pid, &all);
        vec_each(mapping, &all)
            if (mapping->executable)
                add_mapping(profiler, (uint32_t)*pid, mapping);
    }
}

static int64_t drain(struct collector *collector)
{
    return MAX(CONTAINER_OF(collector, struct profiler, collector)->reached, host_now() - LAG_LIMIT);
}

static void finish(struct collector *collector)
{
    struct profiler *profiler = CONTAINER_OF(collector, struct profiler, collector);
    if (!profiler->running)
        return;
    rings_disable(profiler->rings);
    profiler->stopping = true;
    pthread_join(profiler->thread, NULL);
    profiler->running = false;
}

static void release(struct collector *collector)
{
    struct profiler *profiler = CONTAINER_OF(collector, struct profiler, collector);
    finish(collector);
    rings_free(profiler->rings);
    map_clear(&profiler->spaces, free_space);
    map_cleanup(&profiler->unreadable);
    binaries_cleanup(&profiler->binaries);
    symbol_table_cleanup(&profiler->kernel);
    buf_cleanup(&profiler->stack);
    buf_cleanup(&profiler->libraries);
    free(profiler->kernel_names);
    free(profiler);
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct profiler *profiler = NEW(struct profiler);
    profiler->collector =
        (struct collector){.wake_fd = -1, .drain = drain, .finish = finish, .release = release};
    profiler->sink = timeline_sink(timeline);
    profiler->binaries.rights = scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER;
    profiler->period = SECOND / ((const struct profiler_options *)options)->frequency;
    profiler->rings = rings_open(scope, profiler->period);
    if (profiler->rings && scope->kind != SCOPE_COMMAND)
        learn_running(profiler, scope);
    if (profiler->rings && (errno = pthread_create(&profiler->thread, NULL, read_until_stopped, profiler)))
        error_set(errno, "cannot start a thread");
    else if (profiler->rings)
        profiler->running = sink_collector(profiler->sink, "profile", ASPECT_SAMPLES) == 0;
    if (profiler->running)
        return &profiler->collector;
    release(&profiler->collector);
    return NULL;
}

struct collector_plan profiler_plan(const struct profiler_options *options)
{
    return (struct collector_plan){
        .name = "profile", .covers = ASPECT_SAMPLES, .required = false, .start = start, .options = options};
}
