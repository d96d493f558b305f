/*
 * The collector of a live run. interpreter.c explains the backend as a whole.
 *
 * strace runs as a helper process, and writes its log to a pipe. It always attaches with -p: a command has
 * been forked already, and waits to call exec. What the target had before that, such as its descriptors and
 * threads, is read from /proc.
 */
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
#include "collect/record/strace/dumps.h"
#include "collect/record/strace/step.h"
#include "sys/helper.h"

#define TIMEOUT_MS 30000    /* for strace to start, and for it to end */
#define ATTACH_ERROR_MS 500 /* for strace to say that it cannot attach to a running process */
#define FINISH_INTERVAL_MS 20
#define PIPE_SIZE MIB
#define READ_SIZE (256 * KIB)
/* A drain that finds more than this takes it that strace has more to come. */
#define BACKLOG_SIZE (READ_SIZE / 8)

/* Whole arguments of exec need a large -s. These calls would then print all their data, or are frequent and
 * of no use decoded, so they are left as bare numbers. */
#define RAW_CALLS \
    "raw=read,readv,pread64,preadv,preadv2,write,pwrite64,pwritev,pwritev2,recvfrom,vmsplice," \
    "getrandom,getdents64,process_vm_readv,poll,ppoll,?select,pselect6,futex"
/* Of these, only the path is wanted. */
#define TERSE_CALLS "verbose=!newfstatat,statx"

static const char limits[] = "exact peaks of memory\0"
                             "the stack of a crash\0"
                             "a path or descriptor that another thread swaps during a call\0"
                             "tampering, since the command runs as the same user as strace";

struct strace_collector {
    struct collector collector;
    pid_t target;
    bool wants_environment, wants_prints;
    int helper;            /* strace, as helper_start() returns it; or -1 */
    int read_fd, write_fd; /* the ends of the pipe, or -1 */
    bool ended;            /* strace has closed the pipe */
    struct buf pending;    /* what has been read and not yet parsed */
    struct line_parser parser;
    struct dump_reader dumps; /* used only with `wants_prints` */
    struct interpreter *interpreter;
};

static struct strace_collector *strace_of(struct collector *collector)
{
    return CONTAINER_OF(collector, struct strace_collector, collector);
}

/* Reading the log. */

static void read_pipe(struct strace_collector *strace)
{
    ssize_t count = read(strace->read_fd, buf_reserve(&strace->pending, READ_SIZE), READ_SIZE);

    if (count > 0) {
        strace->pending.size += (size_t)count;
    } else if (count == 0) {
        strace->ended = true;
        strace->collector.wake_fd = -1;
    }
}

static void wait_for_pipe(const struct strace_collector *strace, int timeout_ms)
{
    poll(&(struct pollfd){.fd = strace->read_fd, .events = POLLIN}, 1, timeout_ms);
}

static void take_line(struct strace_collector *strace, struct bytes line)
{
    if (strace->wants_prints && dump_reader_take_line(&strace->dumps, line))
        return;

    size_t count = line_parser_take(&strace->parser, line);
    for (size_t i = 0; i < count; i++) {
        if (strace->wants_prints)
            dump_reader_take_entry(&strace->dumps, &strace->parser.entries[i]);
        else
            interpreter_take(strace->interpreter, &strace->parser.entries[i]);
    }
}

/* Interprets the whole lines in `strace->pending`, and returns their size. */
static size_t take_lines(struct strace_collector *strace)
{
    struct buf *pending = &strace->pending;
    size_t done = 0;

    for (;;) {
        const char *line = pending->data + done;
        const char *newline = memchr(line, '\n', pending->size - done);
        if (!newline)
            break;

        size_t length = (size_t)(newline - line);
        take_line(strace, (struct bytes){line, length});
        done += length + 1;
    }
    buf_drop(pending, done);
    return done;
}

static int64_t drain(struct collector *collector)
{
    struct strace_collector *strace = strace_of(collector);
    int64_t now = host_now();

    read_pipe(strace);
    size_t taken = take_lines(strace);
    if (!strace->interpreter->awaiting_exec)
        tracker_sample_memory(strace->interpreter->tracker);

    if (strace->dumps.held.text)
        return strace->dumps.held.time - 1;

    /* While there is a backlog, the events are complete only up to the last line that was read. */
    return taken > BACKLOG_SIZE ? strace->parser.time : now;
}

static void members(struct collector *collector, pids *live)
{
    tracker_members(strace_of(collector)->interpreter->tracker, live);
}

/* strace ends by itself with the last process. If there are survivors, SIGTERM makes it detach from them. */
static void finish(struct collector *collector)
{
    struct strace_collector *strace = strace_of(collector);
    int64_t deadline = host_now() + TIMEOUT_MS * MILLISECOND;

    while (!strace->ended && host_now() < deadline) {
        AUTO(pids) pids live = {0};
        members(collector, &live);
        if (live.count)
            helper_signal(strace->helper, SIGTERM);

        wait_for_pipe(strace, FINISH_INTERVAL_MS);
        drain(collector);
    }
    dump_reader_flush(&strace->dumps);
    interpreter_finish(strace->interpreter, host_now());
}

static void release(struct collector *collector)
{
    struct strace_collector *strace = strace_of(collector);

    helper_signal(strace->helper, SIGKILL);
    fd_cleanup(&strace->helper);
    fd_cleanup(&strace->read_fd);
    fd_cleanup(&strace->write_fd);
    interpreter_free(strace->interpreter);
    dump_reader_cleanup(&strace->dumps);
    line_parser_cleanup(&strace->parser);
    buf_cleanup(&strace->pending);
    free(strace);
}

/* The target's state from before it was traced. */

/* A command inherits its sockets from us, under the same numbers, so we can query our own. */
static void describe_own_socket(int fd, struct endpoint *endpoint)
{
    int family = 0, type = 0;
    socklen_t size = sizeof(int);

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size);
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size);
    *endpoint = endpoint_of_type((uint64_t)family, (uint64_t)type);

    struct sockaddr_storage peer;
    size = sizeof(peer);
    if (getpeername(fd, (struct sockaddr *)&peer, &size) == 0)
        format_sockaddr((struct bytes){(const char *)&peer, size}, endpoint->peer, sizeof(endpoint->peer));
}

/* Returns the O_ flags in the text of /proc/PID/fdinfo/FD. */
static unsigned fdinfo_flags(const char *fdinfo)
{
    const char *field = strstr(fdinfo, "flags:");
    return field ? (unsigned)strtoul(field + strlen("flags:"), NULL, 8) : 0;
}

static void add_inherited(struct interpreter *interpreter, struct task *root, int fd, bool is_command)
{
    AUTO_FREE char *link_name = xprintf("fd/%d", fd);
    AUTO_FREE char *fdinfo_name = xprintf("fdinfo/%d", fd);
    AUTO_FREE char *link = process_link((pid_t)root->pid, link_name);
    AUTO(buf) struct buf fdinfo = {0};
    process_read((pid_t)root->pid, fdinfo_name, &fdinfo);

    /* A command's close-on-exec descriptors are ours, and its program will never have them. */
    unsigned flags = fdinfo_flags(buf_text(&fdinfo));
    if (!link || (is_command && flags & O_CLOEXEC))
        return;

    struct call call = {.time = host_now(), .pid = root->pid, .tid = root->pid, .result = fd};
    struct endpoint endpoint;
    struct file_object file = object_from_annotation(interpreter->tracker, link, &endpoint);
    if (file.endpoint && is_command)
        describe_own_socket(fd, &endpoint);
    file.flags = flags;
    file.readable = (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH);
    file.writable = (flags & O_ACCMODE) != O_RDONLY;

    struct description *description = tasks_describe(&interpreter->tasks, &file);
    description->position = process_figure(fdinfo.data, "pos:");
    fd_table_set(&interpreter->tasks, root->files, (uint32_t)fd, description, flags & O_CLOEXEC);

    call.operands[1].object = description->object;
    tracker_inherit(interpreter->tracker, &call);
}

static void add_descriptors(struct interpreter *interpreter, struct task *root, bool is_command)
{
    AUTO_FREE char *directory = xprintf("/proc/%u/fd", root->pid);
    AUTO(pids) pids fds = {0};

    processes_list(directory, &fds);
    vec_each(fd, &fds)
        add_inherited(interpreter, root, *fd, is_command);
}

static void add_threads(struct interpreter *interpreter, const struct task *root)
{
    AUTO_FREE char *directory = xprintf("/proc/%u/task", root->pid);
    AUTO(pids) pids tids = {0};

    processes_list(directory, &tids);
    vec_each(tid, &tids) {
        if ((uint32_t)*tid == root->pid)
            continue;

        /* strace -f attaches to every thread, even one that makes no call afterwards. */
        struct task *thread =
            tasks_add(&interpreter->tasks, (uint32_t)*tid, root, CLONE_THREAD | CLONE_FILES | CLONE_FS);
        thread->traced = true;
    }
}

static struct interpreter *make_interpreter(const struct scope *scope, struct tracker *tracker)
{
    bool is_command = scope->kind == SCOPE_COMMAND;
    AUTO_FREE char *cwd = process_link(scope->pid, "cwd");
    struct interpreter *interpreter = interpreter_new(tracker, (uint32_t)scope->pid, cwd ? cwd : "/");
    struct task *root = tasks_find(&interpreter->tasks, interpreter->root);

    interpreter->awaiting_exec = is_command;
    root->parent = is_command ? (uint32_t)getpid() : 0;

    add_descriptors(interpreter, root, is_command);
    add_threads(interpreter, root);
    if (!is_command)
        tracker_adopt_mappings(tracker, scope->pid);
    return interpreter;
}

/* Starting strace. */

/* This runs in the helper process. Both the log and strace's own errors go to the pipe. */
static void exec_strace(void *context)
{
    const struct strace_collector *strace = context;
    AUTO_FREE char *pid = xprintf("%d", strace->target);

    /* A session of its own keeps the terminal's signals from it. */
    setsid();
    dup2(strace->write_fd, STDERR_FILENO);
    close(STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);

    /* dumps.c says why writev is decoded if lines are wanted. */
    const char *abbreviated = strace->wants_environment ? "abbrev=!execve,execveat" : "abbrev=all";
    const char *dumped = strace->wants_prints ? "write=1,2" : "write=none";
    const char *raw = strace->wants_prints ? RAW_CALLS : RAW_CALLS ",writev";
    execlp("strace", "strace", "-f", "-q", "-ttt", "-T", "-yy", "--pidns-translation", "-s", "131072", "-e",
           raw, "-e", TERSE_CALLS, "-e", abbreviated, "-e", dumped, "-o", "/proc/self/fd/1", "-p", pid, NULL);

    const char *problem =
        errno == ENOENT ? "it is not installed (apt install strace)\n" : "it cannot be run\n";
    fd_write(STDERR_FILENO, problem, strlen(problem));
}

/*
 * Finds out whether strace has attached. A line of the log begins with a pid, and an error does not. A
 * command is waiting in a call, which strace prints at once. A running process may make no call for a long
 * time, so for that, silence counts as success.
 */
static int await_attach(struct strace_collector *strace, bool is_command)
{
    wait_for_pipe(strace, is_command ? TIMEOUT_MS : ATTACH_ERROR_MS);
    read_pipe(strace);

    const char *first = buf_text(&strace->pending);
    if (*first >= '0' && *first <= '9')
        return 0;
    if (!*first && !is_command && !strace->ended)
        return 0;
    return fail("strace cannot trace it: %.*s", (int)strcspn(first, "\n"), *first ? first : "no answer");
}

static int launch(struct strace_collector *strace, bool is_command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe for strace");

    strace->read_fd = ends[0];
    strace->write_fd = ends[1];
    fcntl(strace->read_fd, F_SETFL, O_NONBLOCK);
    fcntl(strace->read_fd, F_SETPIPE_SZ, PIPE_SIZE);

    strace->helper = helper_start(exec_strace, strace);
    if (strace->helper < 0)
        return -1;

    fd_cleanup(&strace->write_fd);
    return await_attach(strace, is_command);
}

static void report_coverage(struct sink *sink)
{
    struct collector_facts facts = {
        .name = "record",
        .backend = "strace",
        .covers = STRACE_COVERS,
        .limits = {limits, sizeof(limits)},
        .lookups = true,
    };
    sink_collector_facts(sink, host_now(), &facts);

    struct blind_spot spot = {
        .time = host_now(),
        .affects = ASPECT_MEMORY,
        .reason = "strace does not see the peaks of memory",
        .remedy = REMEDY_EBPF,
    };
    sink_blind(sink, spot);
}

struct collector *strace_start(const struct scope *scope, struct timeline *timeline,
                               const struct recorder_options *options, record_stage_maker *make_stage)
{
    if (scope->kind != SCOPE_COMMAND && scope->kind != SCOPE_PROCESS) {
        error_set(0, "strace cannot follow a cgroup");
        return NULL;
    }

    struct strace_collector *strace = NEW(struct strace_collector);
    strace->collector = (struct collector){
        .wake_fd = -1,
        .drain = drain,
        .members = members,
        .finish = finish,
        .release = release,
    };
    strace->target = scope->pid;
    strace->wants_environment = options->variables && options->variables->count;
    strace->wants_prints = options->line_pattern;
    strace->helper = strace->read_fd = strace->write_fd = -1;
    if (launch(strace, scope->kind == SCOPE_COMMAND) < 0) {
        release(&strace->collector);
        return NULL;
    }

    report_coverage(timeline_sink(timeline));
    struct tracker_options tracking = {
        .make_stage = make_stage,
        .variables = options->variables,
        .line_pattern = options->line_pattern,
    };
    strace->interpreter = make_interpreter(scope, tracker_new(timeline, &tracking));
    strace->interpreter->wants_environment = strace->wants_environment;
    strace->dumps.interpreter = strace->interpreter;
    strace->collector.wake_fd = strace->read_fd;
    return &strace->collector;
}
