#include "collect/profile/rings.h"

#include <poll.h>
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
#define RING_BYTES (4 * MIB)
#define ALL_RINGS_BYTES (64 * MIB)

#ifdef __x86_64__
#define REGISTER_MASK 0xff01ff /* ax bx cx dx si di bp sp ip, r8 to r15 */
const int sampled_registers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15, -1};
#else
#define REGISTER_MASK (0xfULL << 29)
const int sampled_registers[] = {29, 30, 31, 32, -1};
#endif

struct ring {
    struct perf_event_mmap_page *page;
    size_t size;
    int fd;
};

struct rings {
    VEC(struct ring) all;
    VEC(struct pollfd) fds;
    struct buf joined; /* a record that wraps around its ring's end */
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
        .watermark = 1,
        .wakeup_watermark = 256 * KIB,
    };
}

/* Without privileges the kernel allows only a little locked memory, so smaller rings are tried too. */
static int map_ring(struct rings *rings, int fd)
{
    size_t size = RING_BYTES, page = (size_t)getpagesize();
    while (size > 512 * KIB && size * (size_t)get_nprocs() > ALL_RINGS_BYTES)
        size /= 2;
    for (; size >= 128 * KIB; size /= 2) {
        void *memory = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory != MAP_FAILED) {
            vec_push(&rings->all, (struct ring){.page = memory, .size = size, .fd = fd});
            return 0;
        }
    }
    return fail_errno("cannot map a buffer for samples");
}

/* On one CPU, all the events write to the ring of the first. */
static int open_on_cpu(struct rings *rings, struct perf_event_attr *attr, const pids *targets, int cpu,
                       unsigned long flags)
{
    int first = -1;
    vec_each(target, targets) {
        int fd = (int)syscall(SYS_perf_event_open, attr, *target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 && errno == EACCES && !attr->exclude_kernel) {
            attr->exclude_kernel = attr->exclude_callchain_kernel = 1;
            fd = (int)syscall(SYS_perf_event_open, attr, *target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
        }
        if (fd < 0 && (errno == ENODEV || errno == ESRCH)) /* an offline CPU, or a thread that has ended */
            continue;
        if (fd < 0)
            return errno == EACCES || errno == EPERM ? fail("sampling needs privileges; run this with sudo, "
                                                            "or lower kernel.perf_event_paranoid")
                                                     : fail_errno("cannot sample");
        vec_push(&rings->fds, (struct pollfd){.fd = fd, .events = first < 0 ? POLLIN : 0});
        if (first >= 0)
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, first);
        else if (map_ring(rings, first = fd) < 0)
            return -1;
    }
    return 0;
}

static struct rings *open_all(struct perf_event_attr attr, const pids *targets, unsigned long flags)
{
    struct rings *rings = NEW(struct rings);
    int result = 0;
    for (int cpu = 0; cpu < get_nprocs_conf() && result == 0; cpu++)
        result = open_on_cpu(rings, &attr, targets, cpu, flags);
    if (result == 0 && !rings->all.count)
        result = fail("there is nothing to sample");
    if (result < 0)
        rings_free(TAKE(rings));
    return rings;
}

struct rings *rings_open(const struct scope *scope, int64_t period)
{
    struct perf_event_attr attr = attributes(period);
    AUTO(pids) pids members = {0};
    AUTO(pids) pids threads = {0};
    struct rings *rings = NULL;
    if (scope->kind == SCOPE_HOST)
        return open_all(attr, &(pids){.at = &(pid_t){-1}, .count = 1}, 0);
    /* A timer for each CPU runs on across processes; one for each process never fires in a short one. */
    if (scope->cgroup && ((rings = open_all(attr, &(pids){.at = &(pid_t){scope->cgroup->fd}, .count = 1},
                                            PERF_FLAG_PID_CGROUP)) ||
                          scope->kind == SCOPE_CGROUP))
        return rings;
    scope_members(scope, &members);
    vec_each(pid, &members) {
        AUTO_FREE char *tasks = xprintf("/proc/%d/task", *pid);
        processes_list(tasks, &threads);
    }
    attr.inherit = 1;
    attr.disabled = attr.enable_on_exec = scope->kind == SCOPE_COMMAND;
    return open_all(attr, &threads, 0);
}

void rings_wait(struct rings *rings, int milliseconds)
{
    bool hung_up = false;
    poll(rings->fds.at, rings->fds.count, milliseconds);
    vec_each(fd, &rings->fds)
        hung_up |= fd->revents & POLLHUP;
    if (hung_up) /* the event of a thread that has ended stays ready */
        poll(NULL, 0, milliseconds);
}

static const void *bytes_at(const struct ring *ring, uint64_t position)
{
    return (const char *)ring->page + ring->page->data_offset + position % ring->size;
}

/* A sample has its time after the pid; every other record has it last. INT64_MAX if the ring is empty. */
static int64_t next_time(const struct ring *ring)
{
    uint64_t tail = ring->page->data_tail;
    if (tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
        return INT64_MAX;
    const struct perf_event_header *header = bytes_at(ring, tail);
    return *(const int64_t *)bytes_at(ring,
                                      tail + (header->type == PERF_RECORD_SAMPLE ? 16 : header->size - 8U));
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
            earliest = candidate < time ? ring : earliest;
            time = MIN(candidate, time);
        }
        if (!earliest)
            return;
        uint64_t tail = earliest->page->data_tail;
        const struct perf_event_header *record = bytes_at(earliest, tail);
        size_t size = record->size, before_end = earliest->size - tail % earliest->size;
        if (size > before_end) {
            rings->joined.size = 0;
            buf_add(&rings->joined, record, before_end);
            buf_add(&rings->joined, bytes_at(earliest, 0), size - before_end);
            record = (const void *)rings->joined.data;
        }
        take(context, record, time);
        __atomic_store_n(&earliest->page->data_tail, tail + size, __ATOMIC_RELEASE);
    }
}

void rings_disable(struct rings *rings)
{
    vec_each(fd, &rings->fds)
        ioctl(fd->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void rings_free(struct rings *rings)
{
    if (!rings)
        return;
    vec_each(ring, &rings->all)
        munmap(ring->page, ring->size + (size_t)getpagesize());
    vec_each(fd, &rings->fds)
        close(fd->fd);
    free(rings->all.at);
    free(rings->fds.at);
    buf_cleanup(&rings->joined);
    free(rings);
}
