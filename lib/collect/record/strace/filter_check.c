#include "collect/record/strace/filter_check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "collect/record/strace/interpreter.h"

enum kind {
    KIND_MEMORY = 1 << 0,
    KIND_DESCRIPTOR = 1 << 1,
    KIND_PATH = 1 << 2,
    KIND_THREAD_SETUP = 1 << 3,
    KIND_OPEN = 1 << 4,
    KIND_READ = 1 << 5,
    KIND_CLOSE = 1 << 6,
    KIND_MAP = 1 << 7,
    KIND_PRELOAD_CHECK = 1 << 8, /* the loader's look for /etc/ld.so.preload, which nearly always fails */
    KIND_EXIT = 1 << 9,
    KIND_SOCKET = 1 << 10,

    KINDS_OF_ANY_PROGRAM = KIND_MEMORY | KIND_DESCRIPTOR | KIND_PATH | KIND_THREAD_SETUP,
    KINDS_OF_LOADER = KIND_OPEN | KIND_READ | KIND_CLOSE | KIND_MAP | KIND_PRELOAD_CHECK,
};

static const struct {
    const char *names;
    unsigned kinds;
} calls[] = {
    {"brk", KIND_MEMORY},
    {"mmap mmap2", KIND_MEMORY | KIND_MAP},
    {"read", KIND_DESCRIPTOR | KIND_READ},
    {"close", KIND_DESCRIPTOR | KIND_CLOSE},
    {"fstat newfstatat write", KIND_DESCRIPTOR},
    {"open openat", KIND_PATH | KIND_OPEN},
    {"access faccessat readlink readlinkat", KIND_PATH},
    {"arch_prctl set_tid_address set_thread_area set_tls prlimit64 rseq sched_getaffinity",
     KIND_THREAD_SETUP},
    {"exit exit_group", KIND_EXIT},
    {"socket", KIND_SOCKET},
};

static bool is_among(const char *name, const char *names)
{
    size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at, name)); at += length)
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static void survey_loader(struct omissions *omissions, const struct spelled_call *call)
{
    AUTO(buf) struct buf path = {0};
    syntax_string(call->arguments[ends_with(call->name, "at") ? 2 : 1], &path);

    /* A static program may read the cache too, but only after it has set up its first thread. */
    bool starting = !(omissions->kinds & KIND_THREAD_SETUP);
    bool preload = streq(buf_text(&path), "/etc/ld.so.preload");
    if (preload)
        omissions->kinds |= KIND_PRELOAD_CHECK;
    if (starting && (preload || streq(path.data, "/etc/ld.so.cache")))
        omissions->dynamic = true;
}

void omissions_survey(struct omissions *omissions, const struct entry *entry, const struct spelled_call *call)
{
    if (!call) {
        omissions->exit_notice |= starts_with(entry->text, "+++ exited with ");
        return;
    }

    unsigned kinds = 0;
    for (size_t i = 0; i < LENGTH(calls) && !kinds; i++)
        if (is_among(call->name, calls[i].names))
            kinds = calls[i].kinds;
    if (kinds & KIND_PATH && !(omissions->kinds & KIND_PRELOAD_CHECK))
        survey_loader(omissions, call);
    omissions->kinds |= kinds;
}

const char *omissions_missing_calls(const struct omissions *omissions)
{
    unsigned expected = KINDS_OF_ANY_PROGRAM;
    if (omissions->dynamic)
        expected |= KINDS_OF_LOADER;
    if (omissions->exit_notice)
        expected |= KIND_EXIT;

    unsigned missing = expected & ~omissions->kinds;
    if (missing & ~(KIND_PRELOAD_CHECK | KIND_EXIT))
        return "the log holds only some kinds of calls";
    return missing ? "the log lacks calls that fail or do not return" : NULL;
}

/* The spelling of a descriptor that the call shows to be open, or NULL. */
static const char *used_descriptor(const struct step *step)
{
    const struct spelled_call *call = step->spelled;
    if (call_errno(&step->call) == EBADF || strstr(call->result, LOG_ASSUMED_RESULT))
        return NULL;

    if (streq(call->name, "epoll_ctl"))
        return call->arguments[3];
    if (is_among(call->name, "poll ppoll") && !strstr(call->result, "POLLNVAL"))
        return syntax_after(call->arguments[1], "{fd=");
    if (is_among(call->name,
                 "close read readv write writev fcntl fcntl64 ioctl fstat dup dup2 dup3 sendfile") ||
        is_among(call->name, "getsockname getpeername getsockopt setsockopt bind listen connect shutdown"))
        return call->arguments[1];
    return NULL;
}

/* Programs such as xargs and node do this to whatever they have inherited. */
static bool concerns_cloexec(const struct step *step)
{
    uint64_t command = step->call.values[2];
    if (streq(step->spelled->name, "ioctl"))
        return command == FIOCLEX;
    return starts_with(step->spelled->name, "fcntl") && (command == F_GETFD || command == F_SETFD);
}

static void check_use(struct omissions *omissions, struct step *step, const char *spelled)
{
    const struct table *table = step->task->files;
    uint64_t fd = syntax_number(spelled);
    if (fd >= TABLE_HISTORY || table->maybe_open >> fd & 1)
        return;

    const struct descriptor *known = table_get(table, (uint32_t)fd);
    if (known && !known->description->object.path_unknown)
        return;

    bool was_closed = !known && table->ever_open >> fd & 1;
    if (!was_closed && concerns_cloexec(step))
        return;

    struct buf *note = &step->follower->note;
    struct endpoint endpoint;
    bool deleted;
    if (syntax_note(spelled, note, &deleted) &&
        !object_from_note(step->follower->tracker, note->data, &endpoint).endpoint)
        return;

    omissions->unexplained = true;
    omissions->reopened |= was_closed && !table->raced;
}

/* An open that passes over a number that was closed shows that something else has taken it since. */
static void check_allocation(struct omissions *omissions, const struct table *table, int64_t result)
{
    uint64_t closed = table->raced ? 0 : table->ever_open & ~table->maybe_open;
    for (uint32_t fd = 0; fd < MIN(result, TABLE_HISTORY); fd++)
        if (closed >> fd & 1 && !table_get(table, fd))
            omissions->unexplained = omissions->reopened = true;
}

void omissions_check_descriptors(struct omissions *omissions, struct step *step)
{
    const struct call *call = &step->call;
    struct table *table = step->task->files;
    if (omissions->kinds & KIND_SOCKET)
        return;

    const char *used = used_descriptor(step);
    if (used)
        check_use(omissions, step, used);

    /* Many calls can return a descriptor, and the follower needs to know only some of them. */
    bool counts_bytes =
        call->syscall && (call->syscall->type == EVENT_READ || call->syscall->type == EVENT_WRITE);
    if (call->syscall && call->syscall->type == EVENT_OPEN)
        check_allocation(omissions, table, call->result);
    else if (call->result > 2 && call->result < TABLE_HISTORY && !counts_bytes &&
             !table_get(table, (uint32_t)call->result))
        table->maybe_open |= UINT64_C(1) << call->result;
}

unsigned omissions_hidden_sockets(const struct omissions *omissions)
{
    if (omissions->reopened)
        return ASPECT_ALL;
    return omissions->unexplained ? ASPECT_NETWORK : 0;
}
