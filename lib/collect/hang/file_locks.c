/*
 * The holders of file locks. /proc/locks names only the process that took a lock, which for flock(1) in a
 * script has long exited, and it names nobody for an OFD lock. So the holders are found by the "lock:" lines
 * in the fdinfo of those who have the file open.
 */
#include "collect/hang/blockers.h"

#include <fcntl.h>
#include <sys/file.h>

#include "sys/proc_stats.h"

/* A line reads "lock: 1: POSIX ADVISORY WRITE PID DEVICE:INODE FIRST LAST", and LAST may be EOF. */
enum {
    LOCK_WORD_CLASS = 2,
    LOCK_WORD_ACCESS = 4,
    LOCK_WORD_FIRST = 7,
    LOCK_WORD_LAST = 8,
    LOCK_WORD_COUNT
};

/* flock(2) and fcntl(2) do not see each other's locks. */
enum lock_family {
    LOCKS_FLOCK = 1 << 0,
    LOCKS_FCNTL = 1 << 1,
};

struct lock_range {
    unsigned families;
    bool exclusive;
    uint64_t first, last;
};

static bool parse_lock(char *line, struct lock_range *lock)
{
    char *words[LOCK_WORD_COUNT], *rest = NULL;
    if (!starts_with(line, "lock:"))
        return false;

    for (size_t i = 0; i < LOCK_WORD_COUNT; i++)
        words[i] = strtok_r(i == 0 ? line : NULL, " \t", &rest) ?: "";
    *lock = (struct lock_range){
        .families = streq(words[LOCK_WORD_CLASS], "FLOCK") ? LOCKS_FLOCK : LOCKS_FCNTL,
        .exclusive = streq(words[LOCK_WORD_ACCESS], "WRITE"),
        .first = strtoull(words[LOCK_WORD_FIRST], NULL, 10),
        .last = streq(words[LOCK_WORD_LAST], "EOF") ? UINT64_MAX : strtoull(words[LOCK_WORD_LAST], NULL, 10),
    };
    return true;
}

static bool holds_conflicting_lock(const struct opener *opener, const struct lock_range *wanted)
{
    AUTO(buf) struct buf info = {0};
    struct lock_range held;

    opener_read_info(opener, &info);
    for (char *rest = buf_text(&info), *line; (line = strsep(&rest, "\n"));)
        if (parse_lock(line, &held) && held.families & wanted->families &&
            (held.exclusive || wanted->exclusive) && held.first <= wanted->last && wanted->first <= held.last)
            return true;
    return false;
}

/* A range that is not given from the start of the file is taken for the whole file. */
static struct lock_range wanted_lock(const struct blocked_call *call)
{
    struct lock_range wanted = {.families = LOCKS_FCNTL, .exclusive = true, .last = UINT64_MAX};
    struct flock given;

    if (call->shape == SHAPE_FLOCK) {
        wanted.families = LOCKS_FLOCK;
        wanted.exclusive = call->arguments[1] & LOCK_EX;
    } else if (!call->compat && blocked_call_peek(call, call->arguments[2], &given, sizeof(given))) {
        wanted.exclusive = given.l_type == F_WRLCK;
        if (given.l_whence == SEEK_SET && given.l_len >= 0) {
            wanted.first = (uint64_t)given.l_start;
            wanted.last = given.l_len ? wanted.first + (uint64_t)given.l_len - 1 : UINT64_MAX;
        }
    }
    return wanted;
}

void blockers_of_file_lock(awaited_list *list, struct host_view *view, const struct blocked_call *call)
{
    int fd = (int)call->arguments[0], command = (int)call->arguments[1];
    AUTO_FREE char *name = xprintf("fd/%d", fd);
    char *path = process_link(call->tid, name);
    if (!path)
        return;

    struct awaited *awaited = awaited_add(list, BLOCKER_KIND_FILE_LOCK, path);
    struct lock_range wanted = wanted_lock(call);

    /* A POSIX lock belongs to a process. The others belong to an open file, so a process can wait for its
     * own. */
    bool own_locks_conflict = call->shape == SHAPE_FLOCK || command == F_OFD_SETLKW;
    bool holds_it_itself = false;
    vec_each(opener, open_files_find(&view->files, path)) {
        bool is_own = opener->pid == call->pid && (!own_locks_conflict || opener->fd == fd);
        if (is_own || !holds_conflicting_lock(opener, &wanted))
            continue;

        if (opener->pid == call->pid)
            holds_it_itself = true;
        else
            awaited_add_holder(awaited, opener->pid);
    }

    /* A waiter has often inherited the locked descriptor from the real holder. */
    if (holds_it_itself && !awaited->holders.count)
        awaited_add_holder(awaited, call->pid);

    /* The holder may be another user's process, or know the file by another name. */
    if (!awaited->holders.count && view->children.entries.count)
        awaited_add_holder(awaited, (pid_t)proc_lock_holder((uint32_t)call->pid));
}

static void add_if_locked(awaited_list *list, const char *path, const openers *all, pid_t pid)
{
    const struct lock_range any_writer = {.families = LOCKS_FLOCK | LOCKS_FCNTL, .last = UINT64_MAX};
    struct awaited *awaited = NULL;
    bool has_it_open = false;

    vec_each(opener, all) {
        if (opener->pid == pid && holds_conflicting_lock(opener, &any_writer))
            return;
        has_it_open |= opener->pid == pid;
    }

    vec_each(opener, all) {
        if (!has_it_open || !holds_conflicting_lock(opener, &any_writer))
            continue;
        if (!awaited)
            awaited = awaited_add(list, BLOCKER_KIND_FILE_LOCK, xstrdup(path));
        awaited->guessed = true;
        awaited_add_holder(awaited, opener->pid);
    }
}

void blockers_of_polled_locks(awaited_list *list, struct host_view *view, const struct blocked_call *call)
{
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", call->pid);
    AUTO(pids) pids fds = {0};
    AUTO(set) struct map seen = {0};

    processes_list(directory, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *name = xprintf("fd/%d", *fd);
        AUTO_FREE char *path = process_link(call->pid, name);

        if (path && *path == '/' && !starts_with(path, "/dev/") && set_add(&seen, bytes_of(path)))
            add_if_locked(list, path, open_files_find(&view->files, path), call->pid);
    }
}
