/*
 * A request goes through shared memory. Only the recorder moves `state` to HOLD_ASKED and to HOLD_IDLE, and
 * only the helper to HOLD_GRANTED. Either side may die or get stuck, so neither waits without a limit.
 */
#include "sys/held_threads.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/host.h"
#include "base/units.h"
#include "sys/helper.h"

#define POLL_MICROSECONDS 500
/* A thread in an uninterruptible sleep does not stop at all. Any other stops as soon as it gets a CPU. */
#define STOP_TIMEOUT (2 * SECOND)
/* Long enough to write the cores of several large processes. */
#define HOLD_TIMEOUT (2 * MINUTE)
/* In the si_code of a stop, the bits above these hold a PTRACE_EVENT_*. */
#define EVENT_SHIFT 8

enum hold_state {
    HOLD_IDLE,
    HOLD_ASKED,
    HOLD_GRANTED,
};

struct hold_request {
    atomic_int state;
    pid_t recorder;
    int64_t deadline;
    size_t count;
    struct held_thread threads[HELD_THREAD_LIMIT];
};

struct hold_server {
    atomic_uint references;
    int helper;
    struct hold_request *request;
};

/* Returns the size that the kernel filled in, or 0 if the thread has not stopped. */
static size_t read_register_set(pid_t tid, long set, void *registers, size_t size)
{
    struct iovec buffer = {.iov_base = registers, .iov_len = size};
    return ptrace(PTRACE_GETREGSET, tid, set, &buffer) == 0 ? buffer.iov_len : 0;
}

static bool read_registers(struct held_thread *thread)
{
    size_t size = read_register_set(thread->tid, NT_PRSTATUS, &thread->registers, sizeof(thread->registers));

    thread->stopped = size > 0;
    thread->has_registers = size == sizeof(thread->registers);
    if (thread->has_registers)
        read_register_set(thread->tid, NT_FPREGSET, &thread->floats, sizeof(thread->floats));
    return thread->stopped;
}

static bool is_about_to_stop(pid_t tid)
{
    char state = thread_state(tid);
    return state == 'R' || state == 'S' || state == 'T' || state == 't';
}

void threads_stop(struct held_thread *threads, size_t count, int64_t deadline)
{
    AUTO_FREE bool *awaited = xcalloc(count, sizeof(*awaited));
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        awaited[i] = !threads[i].left_alone && ptrace(PTRACE_INTERRUPT, threads[i].tid, 0, 0) == 0;
        left += awaited[i];
    }

    deadline = MIN(deadline, host_now() + STOP_TIMEOUT);
    while (left && host_now() < deadline) {
        usleep(POLL_MICROSECONDS);
        for (size_t i = 0; i < count; i++) {
            if (awaited[i] && (read_registers(&threads[i]) || !is_about_to_stop(threads[i].tid))) {
                awaited[i] = false;
                left--;
            }
        }
    }
}

/* The helper's side. */

void hold_server_serve(struct hold_server *server)
{
    if (!server || server->request->state != HOLD_ASKED)
        return;

    struct hold_request *request = server->request;
    int asked = HOLD_ASKED;
    threads_stop(request->threads, request->count, request->deadline);
    atomic_compare_exchange_strong(&request->state, &asked, HOLD_GRANTED);

    int64_t deadline = host_monotonic() + HOLD_TIMEOUT;
    while (request->state == HOLD_GRANTED && kill(request->recorder, 0) == 0 && host_monotonic() < deadline)
        usleep(POLL_MICROSECONDS);
}

/* The recorder's side. */

struct hold_server *hold_server_new(void)
{
    void *shared = mmap(NULL, sizeof(struct hold_request), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return NULL;

    struct hold_server *server = NEW(struct hold_server);
    *server = (struct hold_server){.references = 1, .helper = -1, .request = shared};
    server->request->recorder = getpid();
    host_clock_offset(); /* this fixes it for both processes */
    return server;
}

void hold_server_connect(struct hold_server *server, int helper)
{
    if (server)
        server->helper = fcntl(helper, F_DUPFD_CLOEXEC, 0);
}

struct hold_server *hold_server_share(struct hold_server *server)
{
    if (server)
        server->references++;
    return server;
}

void hold_server_free(struct hold_server *server)
{
    if (!server || --server->references)
        return;

    fd_cleanup(&server->helper);
    munmap(server->request, sizeof(*server->request));
    free(server);
}

/* The signal is repeated, since it may come just before the waitpid that it is meant to interrupt. */
static void ask_server(struct hold_server *server, held_threads *threads, int64_t deadline)
{
    struct hold_request *request = server->request;

    request->count = MIN(threads->count, HELD_THREAD_LIMIT);
    memcpy(request->threads, threads->at, request->count * sizeof(*threads->at));
    request->deadline = deadline;
    request->state = HOLD_ASKED;
    while (request->state == HOLD_ASKED && host_now() < deadline) {
        helper_signal(server->helper, HOLD_REQUEST_SIGNAL);
        usleep(POLL_MICROSECONDS);
    }

    if (request->state == HOLD_GRANTED)
        memcpy(threads->at, request->threads, request->count * sizeof(*threads->at));
}

void threads_hold(struct hold_server *server, held_threads *threads, int64_t deadline)
{
    if (!threads->count)
        return;

    if (server) {
        ask_server(server, threads, deadline);
        return;
    }
    vec_each(thread, threads)
        if (!thread->left_alone)
            ptrace(PTRACE_SEIZE, thread->tid, 0, 0);
    threads_stop(threads->at, threads->count, deadline);
}

/* A thread may have stopped for a signal before our request reached it. That signal must not be lost. */
static void detach(pid_t tid)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) < 0)
        return;

    long signal = info.si_code >> EVENT_SHIFT == PTRACE_EVENT_STOP ? 0 : info.si_signo;
    ptrace(PTRACE_DETACH, tid, 0, signal);
}

void threads_release(struct hold_server *server, const held_threads *threads)
{
    if (server) {
        server->request->state = HOLD_IDLE;
        return;
    }
    vec_each(thread, threads)
        detach(thread->tid);
}
