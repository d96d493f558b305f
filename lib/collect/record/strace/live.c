#include "collect/record/strace/live.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "collect/record/strace/interpreter.h"
#include "sys/helper.h"

#define PATIENCE_MS 30000
#define READ_SIZE (256 * KIB)

/* Whole arguments need a large -s, so the calls that carry data are left as bare numbers. */
#define RAW_CALLS \
    "raw=read,readv,pread64,preadv,preadv2,write,writev,pwrite64,pwritev,pwritev2,recvfrom,vmsplice," \
    "getrandom," \
    "getdents64,process_vm_readv,poll,ppoll,?select,pselect6,futex,newfstatat,statx"

static const char limits[] = "exact peaks of memory\0"
                             "the stack of a crash\0"
                             "a path or descriptor that another thread swaps during a call\0"
                             "tampering, since the command runs as the same user as strace";

struct tracer {
    struct collector collector;
    struct follower *follower;
    struct log log;
    struct buf pending;
    pid_t target;
    int pipe[2], helper;
    bool ended;
};

static void run_strace(void *context)
{
    const struct tracer *tracer = context;
    AUTO_FREE char *pid = xprintf("%d", tracer->target);
    /* A session of its own keeps the terminal's signals from it. */
    setsid();
    dup2(tracer->pipe[1], STDERR_FILENO);
    close(STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    execlp("strace", "strace", "-f", "-q", "-ttt", "-T", "-yy", "--pidns-translation", "-s", "131072", "-e",
           RAW_CALLS, "-o", "/proc/self/fd/1", "-p", pid, NULL);
    const char *problem =
        errno == ENOENT ? "it is not installed (apt install strace)\n" : "it cannot be run\n";
    fd_write(STDERR_FILENO, problem, strlen(problem));
}

/* Returns whether there was anything. */
static bool read_some(struct tracer *tracer)
{
    ssize_t count = read(tracer->pipe[0], buf_reserve(&tracer->pending, READ_SIZE), READ_SIZE);
    tracer->pending.size += (size_t)MAX(count, 0);
    if (count == 0) {
        tracer->ended = true;
        tracer->collector.wake_fd = -1;
    }
    return count > 0;
}

static int64_t drain(struct collector *collector)
{
    struct tracer *tracer = CONTAINER_OF(collector, struct tracer, collector);
    struct buf *pending = &tracer->pending;
    int64_t now = host_now();
    size_t done = 0;
    read_some(tracer);
    for (const char *end; (end = memchr(pending->data + done, '\n', pending->size - done));
         done = (size_t)(end - pending->data) + 1) {
        size_t count = log_take_line(
            &tracer->log, (struct bytes){pending->data + done, (size_t)(end - pending->data) - done});
        for (size_t i = 0; i < count; i++)
            follower_take(tracer->follower, &tracer->log.entries[i]);
    }
    buf_drop(pending, done);
    if (!tracer->follower->held)
        tracker_sample_memory(tracer->follower->tracker);
    return done > READ_SIZE / 8 ? tracer->log.time : now;
}

static void members(struct collector *collector, pids *live)
{
    tracker_members(CONTAINER_OF(collector, struct tracer, collector)->follower->tracker, live);
}

/* strace ends by itself with the last process, and lets go of any survivors when it is told to. */
static void finish(struct collector *collector)
{
    struct tracer *tracer = CONTAINER_OF(collector, struct tracer, collector);
    for (int64_t deadline = host_now() + PATIENCE_MS * MILLISECOND;
         !tracer->ended && host_now() < deadline;) {
        AUTO(pids) pids live = {0};
        members(collector, &live);
        if (live.count)
            helper_signal(tracer->helper, SIGTERM);
        poll(&(struct pollfd){.fd = tracer->pipe[0], .events = POLLIN}, 1, 20);
        drain(collector);
    }
    follower_finish(tracer->follower, host_now());
}

static void release(struct collector *collector)
{
    struct tracer *tracer = CONTAINER_OF(collector, struct tracer, collector);
    helper_signal(tracer->helper, SIGKILL);
    fd_cleanup(&tracer->helper);
    fd_cleanup(&tracer->pipe[0]);
    fd_cleanup(&tracer->pipe[1]);
    follower_free(tracer->follower);
    log_cleanup(&tracer->log);
    buf_cleanup(&tracer->pending);
    free(tracer);
}

/* The command's sockets are also ours, under the same numbers. */
static void describe_own_socket(int fd, struct endpoint *endpoint)
{
    struct sockaddr_storage peer;
    int family = 0, type = 0;
    socklen_t size = sizeof(int);
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size);
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size);
    *endpoint = endpoint_of_type((uint64_t)family, (uint64_t)type);
    size = sizeof(peer);
    if (getpeername(fd, (struct sockaddr *)&peer, &size) == 0)
        format_sockaddr((struct bytes){(const char *)&peer, size}, endpoint->peer, sizeof(endpoint->peer));
}

static void add_inherited(struct follower *follower, int fd, bool ours)
{
    AUTO_FREE char *link = xprintf("fd/%d", fd);
    AUTO_FREE char *details = xprintf("fdinfo/%d", fd);
    AUTO_FREE char *note = process_link((pid_t)follower->root, link);
    AUTO(buf) struct buf text = {0};
    struct task *task = map_get(&follower->tasks.by_tid, KEY(follower->root));
    struct endpoint endpoint;
    process_read((pid_t)follower->root, details, &text);
    unsigned flags =
        (unsigned)strtoul((strstr(buf_text(&text), "flags:") ?: "flags:") + strlen("flags:"), NULL, 8);
    if (!note || (ours && flags & O_CLOEXEC))
        return;
    struct call call = {.time = host_now(), .pid = follower->root, .tid = follower->root, .result = fd};
    struct file_object file = object_from_note(follower->tracker, note, &endpoint);
    if (file.endpoint && ours)
        describe_own_socket(fd, &endpoint);
    file.flags = flags;
    file.readable = (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH);
    file.writable = (flags & O_ACCMODE) != O_RDONLY;
    struct description *description = tasks_describe(&follower->tasks, &file);
    description->position = process_figure(text.data, "pos:");
    table_set(&follower->tasks, task->files, (uint32_t)fd,
              (struct descriptor){description, flags & O_CLOEXEC});
    call.operands[1].object = description->object;
    tracker_inherit(follower->tracker, &call);
}

static void learn_target(struct tracer *tracer, const struct scope *scope, struct tracker *tracker)
{
    AUTO_FREE char *directory = process_link(scope->pid, "cwd");
    AUTO_FREE char *descriptors = xprintf("/proc/%d/fd", scope->pid);
    AUTO_FREE char *tasks = xprintf("/proc/%d/task", scope->pid);
    AUTO(pids) pids fds = {0};
    AUTO(pids) pids threads = {0};
    struct follower *follower = tracer->follower =
        follower_new(tracker, (uint32_t)scope->pid, directory ? directory : "/");
    struct task *root = map_get(&follower->tasks.by_tid, KEY(follower->root));
    follower->held = scope->kind == SCOPE_COMMAND;
    root->parent = follower->held ? (uint32_t)getpid() : 0;
    processes_list(descriptors, &fds);
    vec_each(fd, &fds)
        add_inherited(follower, *fd, follower->held);
    processes_list(tasks, &threads);
    vec_each(tid, &threads)
        if (*tid != scope->pid)
            tasks_add(&follower->tasks, (uint32_t)*tid, root, CLONE_THREAD | CLONE_FILES | CLONE_FS)->heard =
                true;
    if (!follower->held)
        tracker_adopt_mappings(follower->tracker, scope->pid);
}

/* A held command is in a call, which is the first thing that strace writes. A running one may be in none. */
static int launch(struct tracer *tracer, bool held)
{
    if (pipe2(tracer->pipe, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe for strace");
    fcntl(tracer->pipe[0], F_SETFL, O_NONBLOCK);
    fcntl(tracer->pipe[0], F_SETPIPE_SZ, MIB);
    if ((tracer->helper = helper_start(run_strace, tracer)) < 0)
        return -1;
    fd_cleanup(&tracer->pipe[1]);
    poll(&(struct pollfd){.fd = tracer->pipe[0], .events = POLLIN}, 1, held ? PATIENCE_MS : 500);
    read_some(tracer);
    const char *first = buf_text(&tracer->pending);
    if ((*first >= '0' && *first <= '9') || (!*first && !held && !tracer->ended))
        return 0;
    return fail("strace cannot trace it: %.*s", (int)strcspn(first, "\n"), *first ? first : "no answer");
}

struct collector *strace_start(const struct scope *scope, struct timeline *timeline,
                               record_stage_maker *make_stage)
{
    if (scope->kind != SCOPE_COMMAND && scope->kind != SCOPE_PROCESS) {
        error_set(0, "strace cannot follow a cgroup");
        return NULL;
    }
    struct tracer *tracer = NEW(struct tracer);
    *tracer = (struct tracer){.collector = {.wake_fd = -1,
                                            .drain = drain,
                                            .members = members,
                                            .finish = finish,
                                            .release = release},
                              .target = scope->pid,
                              .pipe = {-1, -1},
                              .helper = -1};
    if (launch(tracer, scope->kind == SCOPE_COMMAND) < 0) {
        release(&tracer->collector);
        return NULL;
    }
    sink_backend(timeline_sink(timeline), host_now(), "record", STRACE_COVERS, "strace",
                 (struct bytes){limits, sizeof(limits)});
    sink_blind(timeline_sink(timeline),
               (struct blind_spot){.time = host_now(),
                                   .affects = ASPECT_MEMORY,
                                   .reason = "strace does not see the peaks of memory",
                                   .remedy = "record it with eBPF, through sudo"});
    learn_target(tracer, scope, tracker_new(timeline, &(struct tracker_options){.make_stage = make_stage}));
    tracer->collector.wake_fd = tracer->pipe[0];
    return &tracer->collector;
}
