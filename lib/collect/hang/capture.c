/*
 * A snapshot is taken in the order of what matters most, since it may run out of time at any point:
 *
 * 1. Every descriptor on the host is indexed, to find who holds the other end of something.
 * 2. Each thread's call is read from /proc, with its objects and their holders. A holder outside the run is
 *    examined in the same way, so that the chain can be followed further.
 * 3. The run's threads are stopped, all at once, and their registers and stacks are copied. If the processes
 *    may run on, the threads that would notice the stop are left alone.
 *
 * Processes outside the run are never stopped. For them, and for a thread that cannot be stopped, /proc gives
 * the stack pointer and the program counter, which is enough until a frame depends on another register.
 */
#include "collect/hang/capture.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/coredump/dump.h"
#include "collect/hang/blockers.h"
#include "collect/hang/thread_stacks.h"

#define OUTSIDE_PROCESS_LIMIT 32
#define OUTSIDE_THREAD_LIMIT 64
#define ARGUMENTS_LIMIT (4 * KIB)
#define RUNNING_POLL_MICROSECONDS 1000
#define RUNNING_WAIT (100 * MILLISECOND)
#define BUSY_CPU_TIME (3 * MILLISECOND)
/* For all threads together. */
#define RUNNING_WAIT_LIMIT SECOND
/* A sleep that is no longer than this may be the pause between two attempts at a lock. */
#define POLLING_INTERVAL_LIMIT (5 * SECOND)

struct examiner {
    struct hang_capture *capture;
    struct sink *sink;
    struct host_view view;
    int64_t patient_until; /* after this, a running thread is not watched */
};

static void queue_process(struct hang_capture *capture, pid_t pid, bool outside)
{
    if (outside && capture->outside_count == OUTSIDE_PROCESS_LIMIT)
        return;
    if (!set_add(&capture->queued, KEY(pid)))
        return;

    capture->outside_count += outside;
    vec_push(&capture->processes, (struct captured_process){.pid = pid, .outside = outside});
}

/* A holder that is not queued yet is outside the run, unless one of its processes has forked it just now. */
static void queue_holder(struct hang_capture *capture, pid_t pid)
{
    if (set_has(&capture->queued, KEY(pid)))
        return;

    bool outside = !pids_contain(&capture->members, process_parent(pid));
    if (!outside)
        vec_push(&capture->members, pid);
    queue_process(capture, pid, outside);
}

/* Returns false if it ran out of time. The run's own processes come first. */
static bool index_host(struct examiner *examiner)
{
    const struct hang_capture *capture = examiner->capture;
    int64_t deadline = host_now() + (capture->deadline - host_now()) / 2;
    AUTO(pids) pids all = {0};

    vec_each(pid, &capture->members)
        vec_push(&all, *pid);
    processes_list("/proc", &all);

    for (size_t i = 0; i < all.count; i++) {
        if (host_now() > deadline)
            return false;
        if (i < capture->members.count || !set_has(&capture->queued, KEY(all.at[i])))
            host_view_add(&examiner->view, all.at[i]);
    }
    return true;
}

static const char *state_name(char state)
{
    switch (state) {
    case 'R':
        return thread_status_name(THREAD_STATUS_RUNNING);
    case 'D':
        return thread_status_name(THREAD_STATUS_UNINTERRUPTIBLE);
    case 'T':
        return thread_status_name(THREAD_STATUS_STOPPED);
    case 't':
        return thread_status_name(THREAD_STATUS_TRACED);
    default:
        return thread_status_name(THREAD_STATUS_BLOCKED);
    }
}

static int64_t thread_cpu_time(pid_t tid)
{
    AUTO_FREE char *name = xprintf("task/%d/schedstat", tid);
    AUTO(buf) struct buf text = {0};

    process_read(tid, name, &text);
    return strtoll(buf_text(&text), NULL, 10);
}

/* Under our own tracer, a thread is in a tracing stop for a moment at every call. */
static bool may_be_running(const struct examiner *examiner, const struct blocked_call *call, bool outside)
{
    return call->state == 'R' || (call->state == 't' && examiner->capture->server && !outside);
}

/* A thread that a timer has just woken looks busy too, and on a loaded host it stays so until it gets a CPU.
 * So it is watched until it has blocked again or has done some real work. */
static void read_call(struct examiner *examiner, struct blocked_call *call, bool outside, int memory)
{
    pid_t pid = call->pid, tid = call->tid;

    blocked_call_read(call, pid, tid, memory);
    if (!may_be_running(examiner, call, outside))
        return;

    int64_t began = thread_cpu_time(tid), used = 0;
    int64_t deadline = MIN(host_now() + RUNNING_WAIT, examiner->patient_until);
    while (may_be_running(examiner, call, outside) && used < BUSY_CPU_TIME && host_now() < deadline) {
        usleep(RUNNING_POLL_MICROSECONDS);
        blocked_call_cleanup(call);
        blocked_call_read(call, pid, tid, memory);
        used = thread_cpu_time(tid) - began;
    }

    /* A thread that a signal has stopped stays in its tracing stop. */
    if (call->state == 't' && may_be_running(examiner, call, outside))
        call->state = used || deadline == examiner->patient_until ? 'R' : 'T';
}

static struct event event_of_thread(uint32_t type, const struct blocked_call *call)
{
    return (struct event){
        .type = type, .pid = (uint32_t)call->pid, .tid = call->tid == call->pid ? 0 : (uint32_t)call->tid};
}

static void read_arguments(pid_t tid, struct buf *argv)
{
    process_read(tid, "cmdline", argv);
    argv->size = MIN(argv->size, ARGUMENTS_LIMIT);
    if (argv->size && argv->data[argv->size - 1])
        buf_char(argv, '\0');
}

static void emit_thread(struct examiner *examiner, const struct captured_process *process,
                        const struct blocked_call *call)
{
    struct event event = event_of_thread(EVENT_THREAD, call);
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf argv = {0};
    pid_t parent = process_parent(call->tid);

    process_read(call->tid, "comm", &name);
    buf_text(&name)[strcspn(buf_text(&name), "\n")] = '\0';
    if (!process->threads.count)
        read_arguments(call->tid, &argv);

    event.thread = (struct thread_fields){
        .name = buf_text(&name),
        .state = state_name(call->state),
        .call = call->name,
        .limit = call->limit,
        .ppid = (uint64_t)MAX(parent, 0),
        .argv = buf_bytes(&argv),
        .outside = process->outside,
        .hidden = call->denied || !process->readable,
    };
    sink_emit(examiner->sink, &event);
}

static void emit_blocked(struct examiner *examiner, const struct blocked_call *call,
                         const struct awaited *awaited)
{
    struct event event = event_of_thread(EVENT_BLOCKED, call);
    AUTO(buf) struct buf holders = {0};

    vec_each(holder, &awaited->holders)
        buf_printf(&holders, "%d%c", *holder, '\0');
    event.blocked = (struct blocked_fields){
        .kind = blocker_kind_name(awaited->kind),
        .object = awaited->object,
        .holders = buf_bytes(&holders),
        .owner = (uint64_t)awaited->owner,
        .address = awaited->address,
        .guessed = awaited->guessed,
        .standard_input = awaited->fd == STDIN_FILENO,
    };
    sink_emit(examiner->sink, &event);
}

/* The kernel restarts most calls after a stop. signal(7) lists those that fail with EINTR, which include
 * reads of a socket that has a timeout. And a write that has begun returns a short count. */
static bool would_notice_stop(const struct blocked_call *call, const awaited_list *objects)
{
    if (!call->name || call->state != 'S')
        return false;

    switch (call->shape) {
    case SHAPE_TRANSFER:
        return !objects->count || (objects->at[0].kind != BLOCKER_KIND_EMPTY_PIPE &&
                                   objects->at[0].kind != BLOCKER_KIND_TERMINAL);
    case SHAPE_MULTIPLEX:
        return starts_with(call->name, "epoll");
    case SHAPE_SIGNAL:
        return streq(call->name, "rt_sigtimedwait");
    case SHAPE_CONNECT:
    case SHAPE_IPC:
    case SHAPE_OTHER:
        return true;
    default:
        return false;
    }
}

/* Appends to the capture's processes, which moves them. */
static void examine_thread(struct examiner *examiner, size_t index, pid_t tid, int memory,
                           bool *polls_checked)
{
    struct hang_capture *capture = examiner->capture;
    struct captured_process *process = &capture->processes.at[index];
    AUTO(blocked_call) struct blocked_call call = {.pid = process->pid, .tid = tid, .memory = -1};
    AUTO(awaited_list) awaited_list objects = {0};

    /* Under sudo, what another user's process waits for is not the invoker's to see. */
    if (process->outside && !process->readable)
        call.state = thread_state(tid);
    else
        read_call(examiner, &call, process->outside, memory);
    if (!call.state || call.state == 'Z' || call.state == 'X')
        return;

    blockers_find(&objects, &examiner->view, &call);
    bool only_sleeps =
        call.shape == SHAPE_SLEEP || (call.shape == SHAPE_MULTIPLEX && call.limit && !objects.count);
    if (only_sleeps && call.limit <= POLLING_INTERVAL_LIMIT && !*polls_checked) {
        blockers_of_polled_locks(&objects, &examiner->view, &call);
        *polls_checked = true;
    }

    struct captured_thread thread = {.tid = tid, .futex = objects.count ? objects.at[0].address : 0};
    thread.notices_stop = would_notice_stop(&call, &objects);
    thread.snapshot.registers[REGISTER_SP] = call.sp;
    thread.snapshot.registers[REGISTER_PC] = call.compat ? 0 : call.pc;
    emit_thread(examiner, process, &call);
    vec_push(&process->threads, thread);
    capture->thread_count++;

    vec_each(awaited, &objects) {
        emit_blocked(examiner, &call, awaited);
        vec_each(holder, &awaited->holders)
            queue_holder(capture, *holder);
    }
}

static void examine_process(struct examiner *examiner, size_t index)
{
    struct hang_capture *capture = examiner->capture;
    struct captured_process *process = &capture->processes.at[index];
    AUTO_CLOSE int memory = process_open_memory(process->pid, capture->binaries.rights);
    AUTO(pids) pids threads = {0};
    bool polls_checked = false;

    /* We hold the other end of the command's output. Our own threads would only confuse the picture. */
    process->readable = memory >= 0 && process->pid != getpid();
    process_threads(process->pid, &threads);
    if (process->outside)
        threads.count = MIN(threads.count, process->readable ? OUTSIDE_THREAD_LIMIT : 1);

    for (size_t i = 0; i < threads.count && capture->thread_count < HELD_THREAD_LIMIT; i++)
        examine_thread(examiner, index, threads.at[i], memory, &polls_checked);
}

static void emit_snapshot(struct examiner *examiner, const char *problem)
{
    struct event event = {
        .type = EVENT_SNAPSHOT,
        .snapshot.trigger = examiner->capture->trigger,
        .snapshot.idle = examiner->capture->idle,
        .snapshot.problem = problem,
    };
    sink_emit(examiner->sink, &event);
}

static size_t count_threads(const pids *members)
{
    AUTO(pids) pids threads = {0};

    vec_each(pid, members)
        process_threads(*pid, &threads);
    return threads.count;
}

static void examine_all(struct hang_capture *capture, struct sink *sink)
{
    struct examiner examiner = {.capture = capture, .sink = sink};
    AUTO_FREE char *problem = NULL;

    vec_each(pid, &capture->members)
        queue_process(capture, *pid, false);
    if (!index_host(&examiner))
        problem = xstrdup("there was no time to search every process of the host, so holders may be missing");
    if (count_threads(&capture->members) > HELD_THREAD_LIMIT)
        replace_string(&problem, xprintf("only the first %d threads were examined", HELD_THREAD_LIMIT));
    emit_snapshot(&examiner, problem);

    examiner.patient_until = host_now() + MIN((capture->deadline - host_now()) / 3, RUNNING_WAIT_LIMIT);
    for (size_t i = 0; i < capture->processes.count && host_now() < capture->deadline; i++)
        examine_process(&examiner, i);
    host_view_cleanup(&examiner.view);
}

/* The threads of one process follow each other in `held`, from `*next` on. */
static void copy_process(struct hang_capture *capture, struct captured_process *process,
                         const held_threads *held, size_t *next)
{
    held_threads own = {0};

    if (!process->outside)
        own = (held_threads){.at = held->at + *next, .count = process->threads.count};
    *next += own.count;
    if (host_now() < capture->deadline)
        thread_stacks_copy(capture, process, &own);
}

/* The process may have started a set-user-id program since it was examined. Once it is stopped, it cannot. */
static bool may_dump(const struct hang_capture *capture, pid_t pid, const held_threads *threads)
{
    AUTO_CLOSE int memory = process_open_memory(pid, capture->binaries.rights);
    bool any_stopped = false;

    vec_each(thread, threads)
        any_stopped |= thread->stopped;
    return memory >= 0 && any_stopped;
}

static void write_cores(struct hang_capture *capture, const held_threads *held)
{
    size_t next = 0;

    vec_each(process, &capture->processes) {
        if (!process->readable || process->outside)
            continue;

        held_threads own = {.at = held->at + next, .count = process->threads.count};
        next += own.count;
        vec_each(core, &capture->cores)
            if (core->pid == process->pid)
                process->lacks_core =
                    !may_dump(capture, process->pid, &own) ||
                    core_dump(process->pid, &own, &(siginfo_t){0}, core->fd, capture->deadline) < 0;
    }
}

static void take_snapshot(struct job *job, void *context)
{
    struct hang_capture *capture = context;
    AUTO(held_threads) held_threads held = {0};
    size_t next = 0;

    examine_all(capture, job_sink(job));

    vec_each(process, &capture->processes)
        if (process->readable && !process->outside)
            vec_each(thread, &process->threads)
                vec_push(&held,
                         (struct held_thread){.tid = thread->tid,
                                              .left_alone = thread->notices_stop && !capture->stops_all});
    threads_hold(capture->server, &held, capture->deadline);

    vec_each(process, &capture->processes)
        if (process->readable)
            copy_process(capture, process, &held, &next);
    write_cores(capture, &held);

    job_pause(job);
    threads_release(capture->server, &held);
}

struct job *hang_capture_start(struct hang_capture *capture)
{
    return job_start(
        (struct job_plan){.run = take_snapshot, .release = hang_capture_free, .context = capture});
}
