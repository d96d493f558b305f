/* The pipes, sockets, terminals and files that a call reads, writes or opens, and who has their other end. */
#include "collect/hang/blockers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/major.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/address.h"
#include "base/fd.h"
#include "base/path.h"

/* Of the descriptors that one call polls, so many are reported. */
#define OBJECT_LIMIT 16

/* What is cached is enough. Asking the server of a network file system may hang just as the thread has. */
static bool cached_status(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, status) == 0;
}

static void add_pipe(awaited_list *list, const struct host_view *view, const char *target, bool writing)
{
    enum blocker_kind kind = writing ? BLOCKER_KIND_FULL_PIPE : BLOCKER_KIND_EMPTY_PIPE;
    struct awaited *awaited = awaited_add(list, kind, xstrdup(target));

    vec_each(opener, open_files_find(&view->files, target))
        if (opener_has_access(opener, !writing))
            awaited_add_holder(awaited, opener->pid);
}

static void add_socket_holders(struct awaited *awaited, const struct host_view *view,
                               const struct listed_socket *socket)
{
    AUTO_FREE char *target = xprintf("socket:[%" PRIu64 "]", socket ? socket->inode : 0);

    vec_each(opener, open_files_find(&view->files, target))
        awaited_add_holder(awaited, opener->pid);
}

/* `socket` is NULL if it is of a protocol that is not listed. */
static void add_socket(awaited_list *list, const struct host_view *view, const struct listed_socket *socket,
                       const char *target, bool writing)
{
    enum blocker_kind kind = writing ? BLOCKER_KIND_SEND : BLOCKER_KIND_RECEIVE;
    if (!socket) {
        awaited_add(list, kind, xstrdup(target));
        return;
    }

    if (socket->unaccepted_by)
        kind = BLOCKER_KIND_UNACCEPTED;
    else if (socket->connecting)
        kind = BLOCKER_KIND_CONNECT;
    else if (socket->listening || (!*socket->remote && !socket->peer && *socket->local))
        kind = BLOCKER_KIND_LISTEN;

    const char *name = *socket->remote ? socket->remote : socket->local;
    struct awaited *awaited = awaited_add(list, kind, xstrdup(*name ? name : target));
    add_socket_holders(awaited, view, socket->unaccepted_by ?: socket->peer);
}

static bool is_terminal(const struct statx *status)
{
    unsigned major = status->stx_rdev_major;

    return S_ISCHR(status->stx_mode) &&
           (major == TTY_MAJOR || major == TTYAUX_MAJOR ||
            (major >= UNIX98_PTY_SLAVE_MAJOR && major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT));
}

/* Returns the new entry, or NULL if the descriptor is no object of its own, as an eventfd is not. */
static struct awaited *add_descriptor(awaited_list *list, struct host_view *view,
                                      const struct blocked_call *call, struct awaited_descriptor descriptor)
{
    AUTO_FREE char *name = xprintf("fd/%d", descriptor.fd);
    AUTO_FREE char *path = xprintf("/proc/%d/%s", call->tid, name);
    AUTO_FREE char *target = process_link(call->tid, name);
    struct statx status;
    if (!target || !cached_status(path, &status))
        return NULL;

    if (S_ISFIFO(status.stx_mode))
        add_pipe(list, view, target, descriptor.writing);
    else if (S_ISSOCK(status.stx_mode))
        add_socket(list, view, socket_table_find(&view->sockets, call->tid, descriptor.fd, status.stx_ino),
                   target, descriptor.writing);
    else if (is_terminal(&status))
        awaited_add(list, descriptor.writing ? BLOCKER_KIND_FILE : BLOCKER_KIND_TERMINAL, TAKE(target));
    else if (starts_with(target, "pidfd:") || streq(target, "anon_inode:[pidfd]"))
        awaited_add_pidfd(list, call->tid, descriptor.fd);
    else if (*target == '/' || call->shape != SHAPE_MULTIPLEX)
        awaited_add(list, BLOCKER_KIND_FILE, TAKE(target));
    else
        return NULL;

    list->at[list->count - 1].fd = descriptor.fd;
    return &list->at[list->count - 1];
}

/* Event loops poll pipes and socket pairs through which their own threads and signal handlers wake them. */
static bool is_wakeup_channel(const struct awaited *awaited, const struct blocked_call *call)
{
    return call->shape == SHAPE_MULTIPLEX && pids_contain(&awaited->holders, call->pid) &&
           (awaited->kind == BLOCKER_KIND_EMPTY_PIPE || starts_with(awaited->object ?: "", "socket:"));
}

void blockers_of_descriptors(awaited_list *list, struct host_view *view, const struct blocked_call *call)
{
    open_files_add(&view->files, call->pid);
    vec_each(descriptor, &call->descriptors) {
        struct awaited *awaited = add_descriptor(list, view, call, *descriptor);

        if (awaited && is_wakeup_channel(awaited, call)) {
            free(awaited->object);
            pids_cleanup(&awaited->holders);
            list->count--;
        }
        if (list->count == OBJECT_LIMIT)
            return;
    }
}

/* A unix socket has no peer until connect(2) returns, so the address comes from the call's argument. */
void blockers_of_connect(awaited_list *list, struct host_view *view, const struct blocked_call *call)
{
    struct sockaddr_un given = {0};
    size_t size = MIN((socklen_t)call->arguments[2], sizeof(given));

    if (size <= sizeof(given.sun_family) || !blocked_call_peek(call, call->arguments[1], &given, size) ||
        given.sun_family != AF_UNIX) {
        blockers_of_descriptors(list, view, call);
        return;
    }

    char *address = socket_unix_address(given.sun_path, size - sizeof(given.sun_family));
    struct awaited *awaited = awaited_add(list, BLOCKER_KIND_UNACCEPTED, address);
    add_socket_holders(awaited, view, socket_table_unix_listener(&view->sockets, address));
}

/* The absolute path that the call was given, or NULL. */
static char *read_given_path(const struct blocked_call *call)
{
    char given[PATH_MAX] = {0};
    uint64_t address = call->arguments[call->path_index];

    /* One read stops at the end of the mapping, which a string in the arguments or environment is close to.
     */
    if (address > INT64_MAX - PATH_MAX || pread(call->memory, given, sizeof(given) - 1, (off_t)address) <= 0)
        return NULL;

    int directory = call->path_index ? (int)call->arguments[0] : AT_FDCWD;
    AUTO_FREE char *name = directory == AT_FDCWD ? xstrdup("cwd") : xprintf("fd/%d", directory);
    AUTO_FREE char *base = process_link(call->tid, name);
    return path_absolute(base ?: "/", given);
}

static bool opens_for_writing(const struct blocked_call *call)
{
    uint64_t flags = call->arguments[call->path_index + 1];

    /* openat2 takes a struct open_how, which begins with the flags. */
    if (streq(call->name, "openat2"))
        blocked_call_peek(call, flags, &flags, sizeof(flags));
    return streq(call->name, "creat") || (flags & O_ACCMODE) != O_RDONLY;
}

/* The call may be waiting for a file system that does not answer. So only the kernel's caches are asked, and
 * they do have a FIFO that is being opened. */
static bool is_fifo(pid_t tid, const char *path)
{
    AUTO_FREE char *root_link = xprintf("/proc/%d/root", tid);
    AUTO_CLOSE int root = open(root_link, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_CACHED};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    struct statx status;

    return file >= 0 && statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           S_ISFIFO(status.stx_mode);
}

/* This is the kernel function in which an open of a FIFO waits, if the kernel has names for them. */
static bool waits_for_partner(pid_t tid)
{
    AUTO(buf) struct buf function = {0};

    process_read(tid, "wchan", &function);
    return streq(buf_text(&function), "wait_for_partner") || streq(buf_text(&function), "fifo_open");
}

void blockers_of_path(awaited_list *list, const struct blocked_call *call)
{
    enum blocker_kind kind = BLOCKER_KIND_FILE;
    char *path = read_given_path(call);
    if (!path)
        return;

    if (call->shape == SHAPE_OPEN && (waits_for_partner(call->tid) || is_fifo(call->tid, path)))
        kind = opens_for_writing(call) ? BLOCKER_KIND_FIFO_READER : BLOCKER_KIND_FIFO_WRITER;
    awaited_add(list, kind, path);
}
