/*
 * A profiler of wall time. A process that is blocked at a sample, and that has mostly been idle since the one
 * before, is charged that idle time for what it is blocked on. Over many short waits this is right on
 * average.
 *
 * The cost is kept low in two ways. A process whose CPU clock has not moved is where it was, and is not
 * looked at again. And the interval grows until sampling takes at most 1/COST_RATIO of one CPU.
 */
#include "collect/hang/wait_sampler.h"

#include <time.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/hang/blockers.h"

/* An odd number, so as not to fall in step with a program's own timers. */
#define SHORTEST_INTERVAL (97 * MILLISECOND)
#define LONGEST_INTERVAL (5 * SECOND)
#define COST_RATIO 300
#define COST_SMOOTHING 8
#define THREAD_LIMIT 64

struct process_wait {
    enum wait_kind reason; /* WAIT_KIND_NONE if it was running */
    unsigned rank;         /* of a process's threads, the one with the highest speaks for it */
    char *object;
    const char *call;
};

struct idle_process {
    int64_t cpu_time;
    uint64_t seen_in; /* the number of the latest sample */
    struct process_wait wait;
    int64_t duration;
};

struct wait_sampler {
    enum rights rights;
    pids members;
    struct map processes; /* a struct idle_process by pid */
    uint64_t sample_count;
    int64_t sampled_at, interval;
    int64_t mean_cost; /* the CPU time of recent samples */
};

/* An idle thread pool or listener says less about a process than a thread that waits for a lock or a peer. */
enum wait_rank {
    RANK_IDLE = 1,
    RANK_THREAD,
    RANK_SLEEP,
    RANK_PIPE,
    RANK_CHILD,
    RANK_PEER,
    RANK_LOCK,
    RANK_STUCK,
    RANK_RUNNING,
};

static const struct process_wait waits_by_blocker[] = {
    [BLOCKER_KIND_CHILD] = {.reason = WAIT_KIND_CHILD, .rank = RANK_CHILD},
    [BLOCKER_KIND_EMPTY_PIPE] = {.reason = WAIT_KIND_PIPE, .rank = RANK_PIPE},
    [BLOCKER_KIND_FULL_PIPE] = {.reason = WAIT_KIND_PIPE, .rank = RANK_PEER},
    [BLOCKER_KIND_FIFO_READER] = {.reason = WAIT_KIND_PIPE, .rank = RANK_PEER},
    [BLOCKER_KIND_FIFO_WRITER] = {.reason = WAIT_KIND_PIPE, .rank = RANK_PEER},
    [BLOCKER_KIND_RECEIVE] = {.reason = WAIT_KIND_PEER, .rank = RANK_PEER},
    [BLOCKER_KIND_SEND] = {.reason = WAIT_KIND_PEER, .rank = RANK_PEER},
    [BLOCKER_KIND_CONNECT] = {.reason = WAIT_KIND_PEER, .rank = RANK_PEER},
    [BLOCKER_KIND_UNACCEPTED] = {.reason = WAIT_KIND_PEER, .rank = RANK_PEER},
    [BLOCKER_KIND_LISTEN] = {.reason = WAIT_KIND_CLIENT, .rank = RANK_THREAD},
    [BLOCKER_KIND_TERMINAL] = {.reason = WAIT_KIND_TERMINAL, .rank = RANK_PIPE},
    [BLOCKER_KIND_FILE] = {.reason = WAIT_KIND_OTHER, .rank = RANK_THREAD},
    [BLOCKER_KIND_FILE_LOCK] = {.reason = WAIT_KIND_LOCK, .rank = RANK_LOCK},
    [BLOCKER_KIND_IPC] = {.reason = WAIT_KIND_OTHER, .rank = RANK_PIPE},
};

static struct process_wait wait_for_object(const struct blocked_call *call, const struct awaited *awaited)
{
    struct process_wait wait = waits_by_blocker[awaited->kind];
    bool is_anonymous =
        !awaited->object || starts_with(awaited->object, "pipe:") || starts_with(awaited->object, "socket:");

    /* A socket pair does the job of a pipe. */
    if (wait.reason == WAIT_KIND_PEER && is_anonymous)
        wait = waits_by_blocker[BLOCKER_KIND_EMPTY_PIPE];
    if (call->state == 'D' && awaited->kind != BLOCKER_KIND_CHILD)
        wait = (struct process_wait){.reason = WAIT_KIND_DISK, .rank = RANK_STUCK};
    wait.object = is_anonymous ? NULL : awaited->object;
    return wait;
}

static struct process_wait wait_without_object(const struct blocked_call *call)
{
    if (call->state == 'R' || call->state == 't')
        return (struct process_wait){.reason = WAIT_KIND_NONE, .rank = RANK_RUNNING};
    if (call->state == 'T')
        return (struct process_wait){.reason = WAIT_KIND_STOPPED, .rank = RANK_STUCK};
    if (call->state == 'D' && call->shape != SHAPE_VFORK)
        return (struct process_wait){.reason = WAIT_KIND_DISK, .rank = RANK_STUCK};
    if (call->shape == SHAPE_SLEEP || (call->shape == SHAPE_MULTIPLEX && call->limit))
        return (struct process_wait){.reason = WAIT_KIND_SLEEP, .rank = RANK_SLEEP};
    if (call->shape == SHAPE_FUTEX)
        return (struct process_wait){.reason = WAIT_KIND_THREAD, .rank = RANK_THREAD};
    if (call->shape == SHAPE_SIGNAL)
        return (struct process_wait){.reason = WAIT_KIND_SIGNAL, .rank = RANK_IDLE};
    return (struct process_wait){.reason = call->state == 'S' ? WAIT_KIND_OTHER : WAIT_KIND_NONE,
                                 .rank = call->state == 'S' ? RANK_IDLE : 0};
}

static void keep_if_higher(struct process_wait *best, struct process_wait wait, const char *call)
{
    if (wait.rank <= best->rank)
        return;

    free(best->object);
    *best = wait;
    best->object = wait.object ? xstrdup(wait.object) : NULL;
    best->call = call;
}

static void examine_thread(struct process_wait *best, struct host_view *view, const struct blocked_call *call)
{
    AUTO(awaited_list) awaited_list objects = {0};

    if (call->shape != SHAPE_FUTEX)
        blockers_find(&objects, view, call);
    vec_each(awaited, &objects)
        keep_if_higher(best, wait_for_object(call, awaited), call->name);
    if (!objects.count)
        keep_if_higher(best, wait_without_object(call), call->name);
}

static bool has_children(pid_t pid)
{
    AUTO_FREE char *name = xprintf("task/%d/children", pid);
    AUTO(buf) struct buf listed = {0};

    return process_read(pid, name, &listed) == 0 && listed.size;
}

static struct process_wait examine_process(const struct wait_sampler *sampler, struct host_view *view,
                                           pid_t pid)
{
    struct process_wait best = {.reason = WAIT_KIND_NONE};
    AUTO_CLOSE int memory = process_open_memory(pid, sampler->rights);
    AUTO(pids) pids threads = {0};

    process_threads(pid, &threads);
    for (size_t i = 0; i < MIN(threads.count, THREAD_LIMIT) && best.rank < RANK_RUNNING; i++) {
        AUTO(blocked_call) struct blocked_call call;

        blocked_call_read(&call, pid, threads.at[i], memory);
        examine_thread(&best, view, &call);
    }

    /* Shells, make and event loops wait for their children by waiting for SIGCHLD. */
    if (best.rank == RANK_IDLE && has_children(pid))
        best.reason = WAIT_KIND_CHILD;
    return best;
}

static void end_wait(struct idle_process *process, pid_t pid, struct sink *sink)
{
    struct event event = {
        .type = EVENT_WAIT,
        .pid = (uint32_t)pid,
        .time = host_now(),
        .wait.reason = wait_kind_name(process->wait.reason),
        .wait.duration = process->duration,
        .wait.object = process->wait.object,
        .wait.call = process->wait.call,
    };

    if (process->wait.reason != WAIT_KIND_NONE)
        sink_emit(sink, &event);
    free(process->wait.object);
    process->wait = (struct process_wait){.reason = WAIT_KIND_NONE};
    process->duration = 0;
}

static bool is_same_wait(const struct process_wait *a, const struct process_wait *b)
{
    return a->reason == b->reason && streq(a->object ?: "", b->object ?: "");
}

static void sample_process(struct wait_sampler *sampler, struct host_view *view, pid_t pid, int64_t elapsed,
                           struct sink *sink)
{
    int64_t cpu_time = process_cpu_time(pid);
    if (cpu_time < 0)
        return;

    struct idle_process *process = map_make(&sampler->processes, KEY(pid), sizeof(*process));
    int64_t used = MAX(cpu_time - process->cpu_time, 0);
    process->cpu_time = cpu_time;
    process->seen_in = sampler->sample_count;

    if (used > elapsed / 2) {
        end_wait(process, pid, sink);
        return;
    }
    if (used || process->wait.reason == WAIT_KIND_NONE) {
        struct process_wait wait = examine_process(sampler, view, pid);

        if (!is_same_wait(&wait, &process->wait))
            end_wait(process, pid, sink);
        free(process->wait.object);
        process->wait = wait;
    }
    if (process->wait.reason != WAIT_KIND_NONE)
        process->duration += elapsed - used;
}

/* Ends the waits of the processes that were not in the latest sample. */
static void forget_missing(struct wait_sampler *sampler, struct sink *sink)
{
    AUTO(pids) pids missing = {0};

    map_each(entry, &sampler->processes)
        if (((const struct idle_process *)entry->value)->seen_in != sampler->sample_count)
            vec_push(&missing, *(const pid_t *)entry->key);

    vec_each(pid, &missing) {
        AUTO_FREE struct idle_process *process = map_remove(&sampler->processes, KEY(*pid));
        end_wait(process, *pid, sink);
    }
}

static void take_sample(struct job *job, void *context)
{
    struct wait_sampler *sampler = context;
    AUTO(host_view) struct host_view view = {0};
    int64_t now = host_now();
    struct timespec cost;

    sampler->sample_count++;
    vec_each(pid, &sampler->members)
        sample_process(sampler, &view, *pid, now - sampler->sampled_at, job_sink(job));
    forget_missing(sampler, job_sink(job));

    /* Each job has a new thread, so its clock began at zero. The mean lets one costly sample pass. */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cost);
    sampler->mean_cost += (file_time(cost) - sampler->mean_cost) / COST_SMOOTHING;
    sampler->interval = MIN(MAX(sampler->mean_cost * COST_RATIO, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    sampler->sampled_at = now;
}

struct wait_sampler *wait_sampler_new(enum rights rights)
{
    struct wait_sampler *sampler = NEW(struct wait_sampler);

    *sampler =
        (struct wait_sampler){.rights = rights, .sampled_at = host_now(), .interval = SHORTEST_INTERVAL};
    return sampler;
}

int64_t wait_sampler_due_at(const struct wait_sampler *sampler)
{
    return sampler->sampled_at + sampler->interval;
}

static void release_sampler(void *sampler)
{
    wait_sampler_free(sampler);
}

struct job *wait_sampler_start(struct wait_sampler *sampler, const pids *members)
{
    sampler->members.count = 0;
    vec_each(pid, members)
        vec_push(&sampler->members, *pid);
    return job_start((struct job_plan){.run = take_sample, .release = release_sampler, .context = sampler});
}

void wait_sampler_flush(struct wait_sampler *sampler, struct sink *sink)
{
    sampler->sample_count++;
    forget_missing(sampler, sink);
}

static void free_process(void *process)
{
    free(((struct idle_process *)process)->wait.object);
    free(process);
}

void wait_sampler_free(struct wait_sampler *sampler)
{
    if (!sampler)
        return;

    map_clear(&sampler->processes, free_process);
    pids_cleanup(&sampler->members);
    free(sampler);
}
