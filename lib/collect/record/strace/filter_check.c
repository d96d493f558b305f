/*
 * A log does not state strace's options. So a filter shows only where the calls that are left contradict how
 * every program behaves:
 *
 * - It starts with certain calls, and ends by calling exit. The first pass notes which groups of calls occur.
 * - It gets each descriptor from a call, which returns the lowest free number. If the log has no call to
 *   socket at all, the second pass looks for descriptors that came from nowhere.
 *
 * A filter that leaves no contradiction cannot be found.
 */
#include "collect/record/strace/filter_check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum call_group {
    GROUP_MEMORY = 1 << 0,
    GROUP_DESCRIPTOR = 1 << 1,
    GROUP_PATH = 1 << 2,
    GROUP_THREAD_SETUP = 1 << 3,
    GROUP_OPEN = 1 << 4,
    GROUP_READ = 1 << 5,
    GROUP_CLOSE = 1 << 6,
    GROUP_MAP = 1 << 7,
    GROUP_PRELOAD_CHECK = 1 << 8, /* the loader's check for /etc/ld.so.preload, which nearly always fails */
    GROUP_EXIT = 1 << 9,
    GROUP_SOCKET = 1 << 10,

    GROUPS_OF_ANY_PROGRAM = GROUP_MEMORY | GROUP_DESCRIPTOR | GROUP_PATH | GROUP_THREAD_SETUP,
    GROUPS_OF_LOADER = GROUP_OPEN | GROUP_READ | GROUP_CLOSE | GROUP_MAP | GROUP_PRELOAD_CHECK,
};

static const struct {
    const char *names; /* separated by spaces */
    unsigned groups;
} call_groups[] = {
    {"brk", GROUP_MEMORY},
    {"mmap mmap2", GROUP_MEMORY | GROUP_MAP},
    {"read", GROUP_DESCRIPTOR | GROUP_READ},
    {"close", GROUP_DESCRIPTOR | GROUP_CLOSE},
    {"fstat newfstatat write", GROUP_DESCRIPTOR},
    {"open openat", GROUP_PATH | GROUP_OPEN},
    {"access faccessat readlink readlinkat", GROUP_PATH},
    {"arch_prctl set_tid_address set_thread_area set_tls prlimit64 rseq sched_getaffinity",
     GROUP_THREAD_SETUP},
    {"exit exit_group", GROUP_EXIT},
    {"socket", GROUP_SOCKET},
};

static bool is_among(const char *name, const char *names)
{
    size_t length = strlen(name);
    if (!length)
        return false;

    for (const char *at = strstr(names, name); at; at = strstr(at + length, name))
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static unsigned groups_of(const char *name)
{
    for (size_t i = 0; i < LENGTH(call_groups); i++)
        if (is_among(name, call_groups[i].names))
            return call_groups[i].groups;
    return 0;
}

/* The first pass. */

/* Takes a call that has a path, and notes whether it is one of the dynamic loader's. */
static void scan_for_loader(struct filter_check *check, const struct call_text *call)
{
    AUTO(buf) struct buf path = {0};
    syntax_string(call->arguments[ends_with(call->name, "at") ? 2 : 1], &path);

    /* A static program may read the cache too, but only after it has set up its first thread. */
    bool starting = !(check->groups & GROUP_THREAD_SETUP);
    bool preload = streq(buf_text(&path), "/etc/ld.so.preload");
    if (preload)
        check->groups |= GROUP_PRELOAD_CHECK;
    if (starting && (preload || streq(path.data, "/etc/ld.so.cache")))
        check->dynamic = true;
}

void filter_check_scan(struct filter_check *check, const struct log_entry *entry,
                       const struct call_text *call)
{
    if (!call) {
        check->exit_notice |= starts_with(entry->text, "+++ exited with ");
        return;
    }

    unsigned groups = groups_of(call->name);
    if (groups & GROUP_PATH && !(check->groups & GROUP_PRELOAD_CHECK))
        scan_for_loader(check, call);
    check->groups |= groups;
}

const char *filter_check_missing_calls(const struct filter_check *check)
{
    unsigned expected = GROUPS_OF_ANY_PROGRAM;
    if (check->dynamic)
        expected |= GROUPS_OF_LOADER;
    if (check->exit_notice)
        expected |= GROUP_EXIT;

    unsigned missing = expected & ~check->groups;
    if (missing & ~(GROUP_PRELOAD_CHECK | GROUP_EXIT))
        return "the log holds only some kinds of calls";
    return missing ? "the log lacks calls that fail or do not return" : NULL;
}

/* The second pass. */

/* Whether a mask of struct fd_table has the bit of `fd`, which must be below FD_HISTORY_LIMIT. */
static bool has_fd(uint64_t mask, uint64_t fd)
{
    return mask & UINT64_C(1) << fd;
}

/* Returns the text of a descriptor that the call shows to be open, or NULL. */
static const char *used_descriptor(const struct step *step)
{
    const struct call_text *call = step->text;
    if (call_errno(&step->call) == EBADF || strstr(call->result, ASSUMED_RESULT))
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

/* Programs such as xargs and node query or set close-on-exec on whatever they have inherited. */
static bool concerns_cloexec(const struct step *step)
{
    uint64_t command = step->call.values[ARG2];
    if (streq(step->text->name, "ioctl"))
        return command == FIOCLEX;
    return starts_with(step->text->name, "fcntl") && (command == F_GETFD || command == F_SETFD);
}

/* Notes the use of a descriptor that no call made, unless its annotation shows that it is not a socket. */
static void check_use(struct filter_check *check, struct step *step, const char *text)
{
    const struct fd_table *table = step->task->files;
    uint64_t fd = syntax_number(text);
    if (fd >= FD_HISTORY_LIMIT || has_fd(table->maybe_open, fd))
        return;

    const struct descriptor *known = fd_table_get(table, (uint32_t)fd);
    if (known && !known->description->object.path_unknown)
        return;

    bool was_closed = !known && has_fd(table->ever_open, fd);
    if (!was_closed && concerns_cloexec(step))
        return;

    struct buf *annotation = &step->interpreter->annotation;
    struct endpoint endpoint;
    bool deleted;
    if (syntax_annotation(text, annotation, &deleted) &&
        !object_from_annotation(step->tracker, annotation->data, &endpoint).endpoint)
        return;

    check->unexplained = true;
    check->reopened |= was_closed && !table->was_shared;
}

/* An open that skips a number that was closed shows that something else has taken it since. */
static void check_allocation(struct filter_check *check, const struct fd_table *table, int64_t result)
{
    uint64_t closed = table->was_shared ? 0 : table->ever_open & ~table->maybe_open;
    for (uint32_t fd = 0; fd < MIN(result, FD_HISTORY_LIMIT); fd++)
        if (has_fd(closed, fd) && !fd_table_get(table, fd))
            check->unexplained = check->reopened = true;
}

void filter_check_call(struct filter_check *check, struct step *step)
{
    const struct call *call = &step->call;
    struct fd_table *table = step->task->files;
    if (check->groups & GROUP_SOCKET)
        return;

    const char *used = used_descriptor(step);
    if (used)
        check_use(check, step, used);

    /* Many calls can return a descriptor, and the model knows only some of them. So any small
     * result that is not a count of bytes may be one. */
    bool counts_bytes =
        call->syscall && (call->syscall->type == EVENT_READ || call->syscall->type == EVENT_WRITE);
    if (call->syscall && call->syscall->type == EVENT_OPEN)
        check_allocation(check, table, call->result);
    else if (call->result > STDERR_FILENO && call->result < FD_HISTORY_LIMIT && !counts_bytes &&
             !fd_table_get(table, (uint32_t)call->result))
        table->maybe_open |= UINT64_C(1) << call->result;
}

unsigned filter_check_hidden_sockets(const struct filter_check *check)
{
    if (check->reopened)
        return ASPECT_ALL;
    return check->unexplained ? ASPECT_NETWORK : 0;
}
