/*
 * The CPU profiler. Each perf sample carries the kernel's call chain, the user registers and a copy of the
 * top of the user stack. The profiler follows the fork, exec, mmap and exit records of the same rings to know
 * what each process has mapped, unwinds the copy, and emits a `sample` event with the names of the functions.
 *
 * This happens on a thread of its own, because parsing a large binary would hold up the other collectors.
 * drain() only reports how far that thread has come.
 */
#include "collect/profile/profiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/profile/frame_lists.h"
#include "collect/profile/rings.h"
#include "collect/profile/scripts.h"
#include "collect/symbols/kernel.h"
#include "collect/symbols/unwind.h"

#define FRAME_LIMIT 256
#define MIXED_FRAME_LIMIT (FRAME_LIMIT + PYTHON_FRAME_LIMIT)
/* The other collectors' events wait at most this long for the profiler. Later samples come out of order. */
#define LAG_LIMIT SECOND
/* A binary is opened this soon after it is mapped, so its symbols survive if it is then deleted. */
#define READ_INTERVAL (SECOND / 100)
/* After a sample in Python, each sample is read at once for this long, while its callers are still there. */
#define PROMPT_TIME SECOND
#define READER_THREAD_NICE (-10)
/* From Linux 6.12 on, a thread with a short time slice gets a busy CPU sooner. It needs no privileges. */
#define READER_THREAD_SLICE (SECOND / 10000)
#define TASK_COMM_LEN 16
/* The pid in a sample of a process that is in the last steps of its exit. */
#define PID_OF_EXITING UINT32_MAX

struct sampled_process {
    regions map;
    char name[TASK_COMM_LEN];
    size_t threads;
    struct scripts scripts;
};

struct profiler {
    struct collector collector;
    struct sink *sink;
    struct rings *rings;
    int64_t period;

    pthread_t thread;
    bool running;
    atomic_bool stopping;
    _Atomic int64_t watermark;

    struct binaries binaries;
    struct map processes;          /* pid to struct sampled_process */
    struct map unreadable;         /* the paths that report_unreadable() has reported */
    struct kernel_symbols *kernel; /* NULL until a sample is in the kernel */
    struct frame_lists lists;      /* for the event that is being built */
    int64_t prompt_until;          /* a monotonic time */
};

/* The bodies of the records, as perf_event_open(2) describes them. */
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

struct comm_record {
    uint32_t pid, tid;
    char name[];
};

struct lost_record {
    uint64_t id, count;
};

struct sample_record {
    uint32_t pid, tid;
    uint64_t time;
    uint64_t kernel_depth;
    uint64_t words[]; /* the kernel's call chain, and then what add_user_frames() reads */
};

static struct sampled_process *process_for(struct profiler *profiler, uint32_t pid)
{
    struct sampled_process *process = map_make(&profiler->processes, KEY(pid), sizeof(*process));
    process->scripts.pid = pid;
    process->scripts.rights = profiler->binaries.rights;
    return process;
}

static void free_process(void *value)
{
    struct sampled_process *process = value;
    scripts_cleanup(&process->scripts);
    free(process->map.at);
    free(process);
}

static void finish_scripts(struct profiler *profiler, struct sampled_process *process, int64_t time)
{
    scripts_finish(&process->scripts, profiler->sink, time + host_clock_offset(), process->name);
}

static void add_kernel_frames(struct profiler *profiler, const uint64_t *chain, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (chain[i] >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (!profiler->kernel)
            profiler->kernel = kernel_symbols_new();

        /* The chain begins with PERF_CONTEXT_KERNEL and the sampled PC. The rest are return addresses, which
         * can be the first byte of the next function. */
        uint64_t address = i > 1 ? chain[i] - 1 : chain[i];
        frame_lists_add_native(&profiler->lists, kernel_symbols_find(profiler->kernel, address) ?: "[kernel]",
                               "[kernel]");
    }
}

static void report_unreadable(struct profiler *profiler, const struct event *sample,
                              const struct binary *binary)
{
    bool *reported = map_make(&profiler->unreadable, bytes_of(binary_path(binary)), sizeof(bool));
    if (*reported)
        return;
    *reported = true;

    AUTO_FREE char *reason = xprintf("%s was gone before its symbols could be read", binary_path(binary));
    sink_blind(profiler->sink, (struct blind_spot){
                                   .time = sample->time,
                                   .pid = sample->pid,
                                   .affects = ASPECT_SAMPLES,
                                   .reason = reason,
                               });
}

/* `words` holds the ABI, the registers, the size of the stack copy, the copy, and how many bytes of the copy
 * the kernel could fill. */
static void add_user_frames(struct profiler *profiler, struct event *sample, const uint64_t *words)
{
    uint64_t abi = *words++;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;

    struct snapshot snapshot = {0};
    for (const int *number = sampled_registers; *number >= 0; number++)
        snapshot.registers[*number] = *words++;
    snapshot.stack_start = snapshot.registers[REGISTER_SP];

    uint64_t copy_size = *words++;
    if (copy_size)
        snapshot.stack = (struct bytes){(const char *)words, words[copy_size / sizeof(*words)]};

    /* The unwinder does not know 32-bit stacks, so they get only their innermost frame. */
    struct sampled_process *process = process_for(profiler, sample->pid);
    struct frame frames[MIXED_FRAME_LIMIT];
    struct unwound_sample unwound = {
        .tid = (pid_t)(sample->tid ?: sample->pid),
        .age = host_now() - sample->time,
        .map = &process->map,
        .snapshot = &snapshot,
        .frames = frames,
        .count = unwind(&process->map, &snapshot, frames, abi == PERF_SAMPLE_REGS_ABI_64 ? FRAME_LIMIT : 1),
        .limit = LENGTH(frames),
    };
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        scripts_add_frames(&process->scripts, &unwound);
    if (unwound.interpreter) {
        sample->sample.interpreter = path_basename(binary_path(unwound.interpreter));
        profiler->prompt_until = host_monotonic() + PROMPT_TIME;
    }

    for (const struct frame *frame = frames; frame < frames + unwound.count; frame++) {
        frame_lists_add(&profiler->lists, frame);
        if (frame->binary && !binary_is_readable(frame->binary))
            report_unreadable(profiler, sample, frame->binary);
    }
}

static void on_sample(struct profiler *profiler, const struct sample_record *record, int64_t time)
{
    struct event event = {.type = EVENT_SAMPLE, .time = time + host_clock_offset()};
    if (record->pid != PID_OF_EXITING) {
        event.pid = record->pid;
        event.tid = record->tid == record->pid ? 0 : record->tid;
    }

    struct frame_lists *lists = &profiler->lists;
    frame_lists_clear(lists);
    add_kernel_frames(profiler, record->words, record->kernel_depth);
    add_user_frames(profiler, &event, record->words + record->kernel_depth);
    if (!lists->stack.size)
        return;

    const struct sampled_process *process = map_get(&profiler->processes, KEY(event.pid));
    event.sample.command = process ? process->name : "";
    event.sample.period = profiler->period;
    event.sample.stack = buf_bytes(&lists->stack);
    event.sample.libraries = buf_bytes(&lists->libraries);
    if (lists->has_lines)
        event.sample.lines = buf_bytes(&lists->lines);
    if (lists->has_addresses)
        event.sample.addresses = buf_bytes(&lists->addresses);
    sink_emit(profiler->sink, &event);
}

static void on_mmap(struct profiler *profiler, const struct mmap_record *record)
{
    struct mapping mapping = {
        .start = record->address,
        .end = record->address + record->size,
        .offset = record->offset,
        .device = (uint64_t)record->major << DEVICE_MINOR_BITS | record->minor,
        .inode = record->inode,
        .path = (char *)record->path,
    };
    regions_add_mapping(&process_for(profiler, record->pid)->map, &profiler->binaries, (pid_t)record->pid,
                        &mapping);
}

static void on_comm(struct profiler *profiler, const struct comm_record *record, uint16_t misc, int64_t time)
{
    struct sampled_process *process = process_for(profiler, record->pid);
    if (misc & PERF_RECORD_MISC_COMM_EXEC) {
        finish_scripts(profiler, process, time);
        process->map.count = 0;
        process->name[0] = '\0';
        process->threads = 1;
    }
    if (record->pid == record->tid)
        snprintf(process->name, sizeof(process->name), "%s", record->name);
}

static void on_task_fork(struct profiler *profiler, const struct task_record *record)
{
    struct sampled_process *process = process_for(profiler, record->pid);
    if (record->pid == record->ppid) {
        process->threads++;
        return;
    }

    const struct sampled_process *parent = process_for(profiler, record->ppid);
    regions_copy(&process->map, &parent->map);
    memcpy(process->name, parent->name, sizeof(process->name));
    process->threads = 1;
}

static void on_task_exit(struct profiler *profiler, const struct task_record *record, int64_t time)
{
    struct sampled_process *process = process_for(profiler, record->pid);
    if (process->threads > 1) {
        process->threads--;
        if (process->scripts.python)
            python_sampler_forget_thread(process->scripts.python, (pid_t)record->tid);
        return;
    }

    finish_scripts(profiler, process, time);
    free_process(map_remove(&profiler->processes, KEY(record->pid)));
}

static void on_record(void *context, const struct perf_event_header *header, int64_t time)
{
    struct profiler *profiler = context;
    const void *body = header + 1;

    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        on_sample(profiler, body, time);
        break;
    case PERF_RECORD_MMAP2:
        on_mmap(profiler, body);
        break;
    case PERF_RECORD_COMM:
        on_comm(profiler, body, header->misc, time);
        break;
    case PERF_RECORD_FORK:
        on_task_fork(profiler, body);
        break;
    case PERF_RECORD_EXIT:
        on_task_exit(profiler, body, time);
        break;
    case PERF_RECORD_LOST:
        sink_lost(profiler->sink, ((const struct lost_record *)body)->count, ASPECT_SAMPLES);
        break;
    default:
        break;
    }
}

/* The first version of the kernel's struct sched_attr, which the C library does not declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

static void raise_priority(void)
{
    struct scheduling scheduling = {0};

    setpriority(PRIO_PROCESS, (id_t)gettid(), READER_THREAD_NICE);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) < 0 ||
        scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime = READER_THREAD_SLICE;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static void *read_until_stopped(void *context)
{
    struct profiler *profiler = context;
    raise_priority();
    WITH_RIGHTS(profiler->binaries.rights);

    while (!profiler->stopping) {
        rings_wait(profiler->rings, READ_INTERVAL, host_monotonic() < profiler->prompt_until);
        int64_t now = host_monotonic();
        rings_read(profiler->rings, now, on_record, profiler);
        profiler->watermark = now + host_clock_offset();
    }
    rings_read(profiler->rings, INT64_MAX, on_record, profiler);
    map_each(entry, &profiler->processes)
        finish_scripts(profiler, entry->value, host_monotonic());
    return NULL;
}

/* perf has no records for what a process did before we attached, so that is read from /proc. */
static void scan_process(struct profiler *profiler, pid_t pid)
{
    struct sampled_process *process = process_for(profiler, (uint32_t)pid);
    AUTO(buf) struct buf status = {0};
    if (process_read(pid, "status", &status) == 0 && starts_with(buf_text(&status), "Name:\t")) {
        const char *name = status.data + strlen("Name:\t");
        snprintf(process->name, sizeof(process->name), "%.*s", (int)strcspn(name, "\n"), name);
    }
    process->threads = process_figure(buf_text(&status), "\nThreads:");
    regions_read(&process->map, &profiler->binaries, pid);
}

static int begin(struct collector *collector)
{
    struct profiler *profiler = CONTAINER_OF(collector, struct profiler, collector);

    if (sink_collector(profiler->sink, "profile", ASPECT_SAMPLES) < 0)
        return -1;

    errno = thread_start(&profiler->thread, read_until_stopped, profiler);
    if (errno)
        return fail_errno("cannot start a thread");
    profiler->running = true;
    return 0;
}

static int64_t drain(struct collector *collector)
{
    return MAX(CONTAINER_OF(collector, struct profiler, collector)->watermark, host_now() - LAG_LIMIT);
}

static void finish(struct collector *collector)
{
    struct profiler *profiler = CONTAINER_OF(collector, struct profiler, collector);
    if (!profiler->running)
        return;

    rings_disable(profiler->rings);
    profiler->stopping = true;
    rings_end_waiting(profiler->rings);
    pthread_join(profiler->thread, NULL);
    profiler->running = false;
}

static void release(struct collector *collector)
{
    struct profiler *profiler = CONTAINER_OF(collector, struct profiler, collector);
    finish(collector);

    rings_free(profiler->rings);
    map_clear(&profiler->processes, free_process);
    map_cleanup(&profiler->unreadable);
    binaries_cleanup(&profiler->binaries);
    kernel_symbols_free(profiler->kernel);
    frame_lists_cleanup(&profiler->lists);
    free(profiler);
}

static int start_sampling(struct profiler *profiler, const struct scope *scope)
{
    profiler->rings = rings_open(scope, profiler->period);
    if (!profiler->rings)
        return -1;

    if (scope->kind != SCOPE_COMMAND) {
        AUTO(pids) pids members = {0};
        scope_members(scope, &members);
        vec_each(pid, &members)
            scan_process(profiler, *pid);
    }
    return 0;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *context)
{
    const struct profiler_options *options = context;
    struct profiler *profiler = NEW(struct profiler);
    *profiler = (struct profiler){
        .collector = {.wake_fd = -1, .begin = begin, .drain = drain, .finish = finish, .release = release},
        .sink = timeline_sink(timeline),
        .period = SECOND / options->frequency,
        .binaries.rights = scope->other_users ? RIGHTS_ROOT : RIGHTS_INVOKER,
    };

    if (start_sampling(profiler, scope) < 0) {
        release(&profiler->collector);
        return NULL;
    }
    return &profiler->collector;
}

struct collector_plan profiler_plan(const struct profiler_options *options)
{
    return (struct collector_plan){
        .name = "profile",
        .covers = ASPECT_SAMPLES,
        .required = false,
        .start = start,
        .start_concurrently = start,
        .options = options,
    };
}
