/* Opens cpu-clock perf events, maps one ring buffer for each CPU, and merges their records by time. */
#include "collect/profile/rings.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"

/* Enough for the frames of most programs. Deeper stacks lose their outer frames. */
#define STACK_COPY (32 * KIB)
/* With many CPUs, each ring shrinks as far as RING_BYTES_SMALL to keep their sum within ALL_RINGS_BYTES. */
#define RING_BYTES (4 * MIB)
#define RING_BYTES_SMALL (512 * KIB)
#define ALL_RINGS_BYTES (64 * MIB)
/* Without privileges the kernel allows only a little locked memory, so rings down to this size are tried. */
#define RING_BYTES_MIN (128 * KIB)
/* A reader that is not prompt lets this many samples gather in a ring, or as many as half fill it. */
#define BATCH_SAMPLES 8
/* For perf_event_open(2), in place of a pid. */
#define ALL_PROCESSES (-1)
/* Where rings.fds has the eventfd. */
#define WAKER_INDEX 0

#ifdef __x86_64__
#define REGISTER_MASK 0xff01ff /* ax bx cx dx si di bp sp ip, r8 to r15 */
const int sampled_registers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15, -1};
#else
#define REGISTER_MASK (0x3fffULL << 19) /* x19 to x29, lr sp pc */
const int sampled_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, -1};
#endif

struct ring {
    struct perf_event_mmap_page *page;
    size_t size;                  /* of the data, which follows that page */
    size_t next_event, end_event; /* in rings.events, those that write to it and have not been polled yet */
};

struct rings {
    VEC(struct ring) all;   /* one for each CPU */
    VEC(int) events;        /* the descriptors of the perf events */
    VEC(struct pollfd) fds; /* an eventfd for rings_end_waiting(), and then one event of each ring */
    int64_t period;
    struct buf joined; /* a copy of a record that wraps around its ring's end */
};

static struct perf_event_attr attributes(int64_t period)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = STACK_COPY,
        .exclude_callchain_user = 1,
        .exclude_idle = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_events = 1,
    };
}

static int map_ring(struct rings *rings, int fd)
{
    size_t size = RING_BYTES;
    while (size > RING_BYTES_SMALL && size * (size_t)get_nprocs() > ALL_RINGS_BYTES)
        size /= 2;

    for (; size >= RING_BYTES_MIN; size /= 2) {
        void *memory = mmap(NULL, size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory != MAP_FAILED) {
            vec_push(&rings->all,
                     (struct ring){.page = memory, .size = size, .next_event = rings->events.count});
            return 0;
        }
    }
    return fail_errno("cannot map a buffer for samples");
}

/* If sampling the kernel is not allowed, this changes `attr` to sample only user space. */
static int open_event(struct perf_event_attr *attr, pid_t target, int cpu, unsigned long flags)
{
    int fd = (int)syscall(SYS_perf_event_open, attr, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 || errno != EACCES || attr->exclude_kernel)
        return fd;

    attr->exclude_kernel = 1;
    attr->exclude_callchain_kernel = 1;
    return (int)syscall(SYS_perf_event_open, attr, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

/* On one CPU, all the events write to the ring of the first. */
static int open_on_cpu(struct rings *rings, struct perf_event_attr *attr, const pids *targets, int cpu,
                       unsigned long flags)
{
    int ring_fd = -1;
    vec_each(target, targets) {
        int fd = open_event(attr, *target, cpu, flags);
        if (fd < 0 && (errno == ENODEV || errno == ESRCH)) /* an offline CPU, or a thread that has ended */
            continue;
        if (fd < 0 && (errno == EACCES || errno == EPERM))
            return fail("sampling needs privileges; run this with sudo, or lower kernel.perf_event_paranoid");
        if (fd < 0)
            return fail_errno("cannot sample");

        vec_push(&rings->events, fd);
        if (ring_fd >= 0) {
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
            rings->all.at[rings->all.count - 1].end_event = rings->events.count;
            continue;
        }
        if (map_ring(rings, fd) < 0)
            return -1;
        vec_push(&rings->fds, (struct pollfd){.fd = fd, .events = POLLIN});
        ring_fd = fd;
    }
    return 0;
}

/*
 * Each target is the `pid` argument of perf_event_open(2): a thread, ALL_PROCESSES or a cgroup's descriptor.
 */
static struct rings *open_on_all_cpus(struct perf_event_attr attr, const pids *targets, unsigned long flags)
{
    AUTO(rings) struct rings *rings = NEW(struct rings);
    rings->period = (int64_t)attr.sample_period;
    int waker = eventfd(0, EFD_CLOEXEC);
    if (waker < 0) {
        error_set(errno, "cannot sample");
        return NULL;
    }
    vec_push(&rings->fds, (struct pollfd){.fd = waker, .events = POLLIN});

    for (int cpu = 0; cpu < get_nprocs_conf(); cpu++)
        if (open_on_cpu(rings, &attr, targets, cpu, flags) < 0)
            return NULL;

    if (!rings->all.count) {
        error_set(0, "there is nothing to sample");
        return NULL;
    }
    return TAKE(rings);
}

static struct rings *open_per_cpu(int64_t period, pid_t target, unsigned long flags)
{
    return open_on_all_cpus(attributes(period), &(pids){.at = &target, .count = 1}, flags);
}

static struct rings *open_per_thread(const struct scope *scope, int64_t period)
{
    AUTO(pids) pids members = {0};
    AUTO(pids) pids threads = {0};
    scope_members(scope, &members);
    vec_each(pid, &members)
        process_threads(*pid, &threads);

    struct perf_event_attr attr = attributes(period);
    attr.inherit = 1;
    if (scope->kind == SCOPE_COMMAND) {
        attr.disabled = 1;
        attr.enable_on_exec = 1;
    }
    return open_on_all_cpus(attr, &threads, 0);
}

struct rings *rings_open(const struct scope *scope, int64_t period)
{
    if (scope->kind == SCOPE_HOST)
        return open_per_cpu(period, ALL_PROCESSES, 0);

    /* Sampling by cgroup is preferred. Its timer for each CPU keeps running from one process to the next,
     * while a thread's own timer never fires if the thread lives for less than a period. */
    if (scope->cgroup) {
        struct rings *rings = open_per_cpu(period, scope->cgroup->fd, PERF_FLAG_PID_CGROUP);
        if (rings || scope->kind == SCOPE_CGROUP)
            return rings;
    }
    return open_per_thread(scope, period);
}

static int64_t batch_time(const struct rings *rings)
{
    size_t samples = BATCH_SAMPLES;
    vec_each(ring, &rings->all)
        samples = MIN(samples, ring->size / 2 / STACK_COPY);
    return (int64_t)samples * rings->period;
}

/* The kernel cannot change how often an open event wakes its reader. So every sample does, if we listen. */
void rings_wait(struct rings *rings, int64_t timeout, bool prompt)
{
    timeout = MIN(timeout, batch_time(rings));
    struct timespec time = timespec_of(timeout);
    ppoll(rings->fds.at, prompt ? rings->fds.count : WAKER_INDEX + 1, &time, NULL);

    /* The event of a thread that has ended reports POLLHUP for ever. The others on its ring can stand in. */
    for (size_t i = 0; prompt && i < rings->all.count; i++) {
        struct ring *ring = &rings->all.at[i];
        struct pollfd *polled = &rings->fds.at[WAKER_INDEX + 1 + i];
        if (polled->revents & POLLHUP)
            polled->fd = ring->next_event < ring->end_event ? rings->events.at[ring->next_event++] : -1;
    }
}

void rings_end_waiting(struct rings *rings)
{
    eventfd_write(rings->fds.at[WAKER_INDEX].fd, 1);
}

static const void *bytes_at(const struct ring *ring, uint64_t position)
{
    return (const char *)ring->page + ring->page->data_offset + position % ring->size;
}

/* The time of the ring's oldest record, or INT64_MAX if the ring is empty. */
static int64_t next_time(const struct ring *ring)
{
    uint64_t tail = ring->page->data_tail;
    if (tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
        return INT64_MAX;

    /* A sample has its time after the pid and the tid. Every other record ends with it (sample_id_all). */
    const struct perf_event_header *header = bytes_at(ring, tail);
    size_t offset = header->type == PERF_RECORD_SAMPLE ? sizeof(*header) + 2 * sizeof(uint32_t)
                                                       : header->size - sizeof(int64_t);
    return *(const int64_t *)bytes_at(ring, tail + offset);
}

/* The ring's oldest record, in one piece. */
static const struct perf_event_header *next_record(struct rings *rings, const struct ring *ring)
{
    uint64_t tail = ring->page->data_tail;
    const struct perf_event_header *record = bytes_at(ring, tail);
    size_t before_end = ring->size - tail % ring->size;
    if (record->size <= before_end)
        return record;

    rings->joined.size = 0;
    buf_add(&rings->joined, record, before_end);
    buf_add(&rings->joined, bytes_at(ring, 0), record->size - before_end);
    return (const void *)rings->joined.data;
}

void rings_read(struct rings *rings, int64_t until,
                void (*take)(void *context, const struct perf_event_header *record, int64_t time),
                void *context)
{
    for (;;) {
        struct ring *earliest = NULL;
        int64_t time = until;
        vec_each(ring, &rings->all) {
            int64_t candidate = next_time(ring);
            if (candidate < time) {
                earliest = ring;
                time = candidate;
            }
        }
        if (!earliest)
            return;

        const struct perf_event_header *record = next_record(rings, earliest);
        take(context, record, time);
        __atomic_store_n(&earliest->page->data_tail, earliest->page->data_tail + record->size,
                         __ATOMIC_RELEASE);
    }
}

void rings_disable(struct rings *rings)
{
    vec_each(fd, &rings->events)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void rings_free(struct rings *rings)
{
    if (!rings)
        return;
    vec_each(ring, &rings->all)
        munmap(ring->page, ring->size + (size_t)getpagesize());
    vec_each(fd, &rings->events)
        close(*fd);
    if (rings->fds.count)
        close(rings->fds.at[WAKER_INDEX].fd);
    free(rings->events.at);
    free(rings->all.at);
    free(rings->fds.at);
    buf_cleanup(&rings->joined);
    free(rings);
}
