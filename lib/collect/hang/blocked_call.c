/*
 * /proc/TID/syscall gives the call's number and arguments. What those point to is in the thread's memory,
 * which may hold anything, so every count is limited.
 */
#include "collect/hang/blocked_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "bpf/syscall_rules.h"
#include "collect/probe/syscall_names.h"

#define DESCRIPTOR_LIMIT 256
#define LONGEST_LIMIT_SECONDS INT32_MAX
#define NANOSECONDS_PER_MICROSECOND 1000

/* Arguments count from 1 in the table, so that 0 is none. */
#define ARGUMENT(call, position) ((call)->arguments[(position)-1])

enum limit_form {
    LIMIT_NONE,
    LIMIT_MILLISECONDS,
    LIMIT_TIMESPEC,
    LIMIT_TIMEVAL,
};

enum descriptor_set {
    SET_NONE,
    SET_POLL,
    SET_SELECT,
    SET_EPOLL,
};

struct blocking_call {
    const char *name;
    enum call_shape shape;
    int reads, writes; /* the arguments that are descriptors */
    int path;
    enum descriptor_set set;
    enum limit_form limit_form;
    int limit;
};

/* clang-format off */
#define READS(call) {.name = #call, .shape = SHAPE_TRANSFER, .reads = 1}
#define WRITES(call) {.name = #call, .shape = SHAPE_TRANSFER, .writes = 1}
#define COPIES(call, from, to) {.name = #call, .shape = SHAPE_TRANSFER, .reads = (from), .writes = (to)}
#define POLLS(call, kind, form, position) \
    {.name = #call, .shape = SHAPE_MULTIPLEX, .set = (kind), .limit_form = (form), .limit = (position)}
#define OPENS(call, position) {.name = #call, .shape = SHAPE_OPEN, .path = (position)}
#define LOOKS_UP(call, position) {.name = #call, .shape = SHAPE_PATH, .path = (position)}
#define WAITS(call, kind) {.name = #call, .shape = (kind)}
#define WAITS_UNTIL(call, kind, position) \
    {.name = #call, .shape = (kind), .limit_form = LIMIT_TIMESPEC, .limit = (position)}

static const struct blocking_call blocking_calls[] = {
    READS(read), READS(readv), READS(pread64), READS(preadv), READS(preadv2), READS(getdents64),
    READS(recvfrom), READS(recvmsg), READS(recvmmsg), READS(accept), READS(accept4),
    WRITES(write), WRITES(writev), WRITES(pwrite64), WRITES(pwritev), WRITES(pwritev2), WRITES(vmsplice),
    WRITES(sendto), WRITES(sendmsg), WRITES(sendmmsg), WRITES(fsync), WRITES(fdatasync), WRITES(syncfs),
    COPIES(splice, 1, 3), COPIES(tee, 1, 2), COPIES(sendfile, 2, 1), COPIES(copy_file_range, 1, 3),
    POLLS(poll, SET_POLL, LIMIT_MILLISECONDS, 3),
    POLLS(ppoll, SET_POLL, LIMIT_TIMESPEC, 3),
    POLLS(select, SET_SELECT, LIMIT_TIMEVAL, 5),
    POLLS(pselect6, SET_SELECT, LIMIT_TIMESPEC, 5),
    POLLS(epoll_wait, SET_EPOLL, LIMIT_MILLISECONDS, 4),
    POLLS(epoll_pwait, SET_EPOLL, LIMIT_MILLISECONDS, 4),
    POLLS(epoll_pwait2, SET_EPOLL, LIMIT_TIMESPEC, 4),
    {.name = "connect", .shape = SHAPE_CONNECT, .writes = 1},
    OPENS(open, 1), OPENS(creat, 1), OPENS(openat, 2), OPENS(openat2, 2),
    LOOKS_UP(stat, 1), LOOKS_UP(lstat, 1), LOOKS_UP(newfstatat, 2), LOOKS_UP(statx, 2), LOOKS_UP(statfs, 1),
    LOOKS_UP(access, 1), LOOKS_UP(faccessat, 2), LOOKS_UP(faccessat2, 2), LOOKS_UP(chdir, 1), LOOKS_UP(execve, 1),
    LOOKS_UP(readlink, 1), LOOKS_UP(readlinkat, 2), LOOKS_UP(mkdir, 1), LOOKS_UP(mkdirat, 2),
    LOOKS_UP(unlink, 1), LOOKS_UP(unlinkat, 2), LOOKS_UP(rename, 1), LOOKS_UP(renameat, 2), LOOKS_UP(renameat2, 2),
    WAITS(flock, SHAPE_FLOCK), WAITS(fcntl, SHAPE_FCNTL),
    WAITS(wait4, SHAPE_WAIT4), WAITS(waitpid, SHAPE_WAIT4), WAITS(waitid, SHAPE_WAITID),
    WAITS(vfork, SHAPE_VFORK), WAITS(clone, SHAPE_VFORK), WAITS(clone3, SHAPE_VFORK),
    WAITS_UNTIL(futex, SHAPE_FUTEX, 4),
    WAITS_UNTIL(nanosleep, SHAPE_SLEEP, 1), WAITS_UNTIL(clock_nanosleep, SHAPE_SLEEP, 3),
    WAITS(pause, SHAPE_SIGNAL), WAITS(rt_sigsuspend, SHAPE_SIGNAL),
    WAITS_UNTIL(rt_sigtimedwait, SHAPE_SIGNAL, 3),
    WAITS(semop, SHAPE_IPC), WAITS_UNTIL(semtimedop, SHAPE_IPC, 4),
    WAITS(msgrcv, SHAPE_IPC), WAITS(msgsnd, SHAPE_IPC),
};
/* clang-format on */

bool blocked_call_peek(const struct blocked_call *call, uint64_t address, void *data, size_t size)
{
    return call->memory >= 0 && address <= INT64_MAX - size &&
           fd_read_at(call->memory, data, size, (off_t)address) == (ssize_t)size;
}

static void add_descriptor(struct blocked_call *call, int fd, bool writing)
{
    if (fd >= 0 && call->descriptors.count < DESCRIPTOR_LIMIT)
        vec_push(&call->descriptors, (struct awaited_descriptor){.fd = fd, .writing = writing});
}

static void add_polled(struct blocked_call *call, int fd, unsigned events)
{
    if (events & (POLLIN | POLLRDNORM))
        add_descriptor(call, fd, false);
    if (events & (POLLOUT | POLLWRNORM))
        add_descriptor(call, fd, true);
}

static void read_poll_set(struct blocked_call *call)
{
    struct pollfd entries[DESCRIPTOR_LIMIT];
    size_t count = MIN(ARGUMENT(call, 2), LENGTH(entries));

    if (blocked_call_peek(call, ARGUMENT(call, 1), entries, count * sizeof(*entries)))
        for (size_t i = 0; i < count; i++)
            add_polled(call, entries[i].fd, (unsigned short)entries[i].events);
}

static void read_select_set(struct blocked_call *call, uint64_t address, bool writing)
{
    unsigned char bits[FD_SETSIZE / CHAR_BIT];
    unsigned count = MIN((unsigned)ARGUMENT(call, 1), FD_SETSIZE);

    if (address && blocked_call_peek(call, address, bits, howmany(count, CHAR_BIT)))
        for (unsigned fd = 0; fd < count; fd++)
            if (isset(bits, fd))
                add_descriptor(call, (int)fd, writing);
}

/* Each line reads "tfd: FD events: HEX ...". */
static void read_epoll_set(struct blocked_call *call)
{
    AUTO_FREE char *name = xprintf("fdinfo/%d", (int)ARGUMENT(call, 1));
    AUTO(buf) struct buf text = {0};

    process_read(call->tid, name, &text);
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *listed = strstr(line, "events:");
        if (!starts_with(line, "tfd:") || !listed)
            continue;

        /* Go and tokio ask for both directions all the time, edge-triggered, and mostly mean to read. */
        unsigned events = (unsigned)strtoul(listed + strlen("events:"), NULL, 16);
        if (events & EPOLLET && events & EPOLLIN)
            events = EPOLLIN;
        add_polled(call, (int)process_figure(line, "tfd:"), events);
    }
}

/* Whether the call's time limit is a reading of a clock, and not a duration. */
static bool has_absolute_limit(const struct blocked_call *call, clockid_t *clock)
{
    if (call->shape == SHAPE_FUTEX) {
        int operation = (int)ARGUMENT(call, 2);
        bool realtime = operation & FUTEX_CLOCK_REALTIME || (operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI;

        *clock = realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        return (operation & FUTEX_CMD_MASK) != FUTEX_WAIT;
    }

    *clock = (clockid_t)ARGUMENT(call, 1);
    return streq(call->name, "clock_nanosleep") && ARGUMENT(call, 2) & TIMER_ABSTIME;
}

static int64_t read_limit(const struct blocked_call *call, const struct blocking_call *known)
{
    uint64_t argument = ARGUMENT(call, known->limit);
    struct timespec limit, now = {0};
    clockid_t clock;

    if (known->limit_form == LIMIT_MILLISECONDS)
        return (int)argument < 0 ? 0 : MAX((int)argument * MILLISECOND, 1);
    if (!argument || call->compat || !blocked_call_peek(call, argument, &limit, sizeof(limit)))
        return 0;

    if (has_absolute_limit(call, &clock))
        clock_gettime(clock, &now);
    if (known->limit_form == LIMIT_TIMEVAL)
        limit.tv_nsec = limit.tv_nsec % SECOND * NANOSECONDS_PER_MICROSECOND;

    /* Programs give the largest time that there is when they mean to wait for ever. */
    if (limit.tv_sec < 0 || limit.tv_sec - now.tv_sec > LONGEST_LIMIT_SECONDS)
        return 0;
    return MAX((limit.tv_sec - now.tv_sec) * SECOND + limit.tv_nsec % SECOND - now.tv_nsec, 1);
}

static void decode(struct blocked_call *call, const struct blocking_call *known)
{
    call->shape = known->shape;
    if (known->path)
        call->path_index = known->path - 1;
    if (known->limit)
        call->limit = read_limit(call, known);
    if (known->reads)
        add_descriptor(call, (int)ARGUMENT(call, known->reads), false);
    if (known->writes)
        add_descriptor(call, (int)ARGUMENT(call, known->writes), true);

    if (known->set == SET_POLL) {
        read_poll_set(call);
    } else if (known->set == SET_SELECT) {
        read_select_set(call, ARGUMENT(call, 2), false);
        read_select_set(call, ARGUMENT(call, 3), true);
    } else if (known->set == SET_EPOLL) {
        read_epoll_set(call);
    }
}

/* The text reads "NUMBER ARGUMENT... SP PC", or "-1 SP PC" for a thread that is in no call. */
static void parse_call(struct blocked_call *call, char *text)
{
    long number = strtol(text, &text, 10);

    for (size_t i = 0; number >= 0 && i < CALL_ARGUMENT_COUNT; i++)
        call->arguments[i] = strtoull(text, &text, 16);
    call->sp = strtoull(text, &text, 16);
    call->pc = strtoull(text, &text, 16);

    /* /proc does not say whose numbers these are, but only a 32-bit thread has its stack so low. */
    call->compat = call->sp <= UINT32_MAX;
    if (number >= 0 && number < FIRST_COMPAT_RULE)
        call->name = syscall_name((unsigned)number + (call->compat ? FIRST_COMPAT_RULE : 0));
}

void blocked_call_read(struct blocked_call *call, pid_t pid, pid_t tid, int memory)
{
    AUTO(buf) struct buf text = {0};

    *call = (struct blocked_call){.pid = pid, .tid = tid, .memory = memory, .state = thread_state(tid)};
    if (!call->state || call->state == 'R' || call->state == 'Z')
        return;

    if (process_read(tid, "syscall", &text) < 0) {
        call->denied = true;
        return;
    }
    if (starts_with(buf_text(&text), "running")) {
        call->state = 'R';
        return;
    }

    parse_call(call, buf_text(&text));
    for (size_t i = 0; call->name && i < LENGTH(blocking_calls); i++)
        if (streq(call->name, blocking_calls[i].name))
            decode(call, &blocking_calls[i]);
}

void blocked_call_cleanup(struct blocked_call *call)
{
    free(TAKE(call->descriptors.at));
}
