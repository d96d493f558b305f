/* Reads what is appended to a log, through rotations and truncations. log_follower.h gives the outline. */
#include "run/pipeline/log_follower.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/thread.h"

#define BOOKMARK_SIZE 256
#define READ_SIZE (256 * KIB)
#define OPEN_LIMIT 32
#define IDLE_MS 100 /* the longest wait between polls, since inotify does not work everywhere */
#define BUSY_MS 2   /* the shortest, for a busy log */
/* A file with a NUL among this many bytes is taken to be compressed. */
#define BINARY_SAMPLE (4 * KIB)

/*
 * A position in a file, with the bytes just before it. While the file still has them, it was not truncated.
 */
struct bookmark {
    char data[BOOKMARK_SIZE];
    size_t size;
    off_t end;
};

/* A file that has, or has had, the log's name. */
struct followed_file {
    int fd;
    uint64_t inode;
    struct bookmark bookmark;
    struct log_part *part; /* NULL until it has grown */
};

struct log_follower {
    char *path, *directory, *problem;
    VEC(struct followed_file) files;
    log_parts parts;
    size_t total;           /* of the parts' text */
    struct bookmark before; /* the log's end when the run began */
    int64_t began;
    bool truncated, too_long, running;
    int stop;
    pthread_t thread;
};

static struct bookmark bookmark_at(int fd, off_t end)
{
    struct bookmark bookmark = {.size = (size_t)MIN(end, BOOKMARK_SIZE), .end = end};
    fd_read_at(fd, bookmark.data, bookmark.size, end - (off_t)bookmark.size);
    return bookmark;
}

static bool bookmark_holds(const struct bookmark *bookmark, int fd)
{
    char data[BOOKMARK_SIZE];
    return fd_read_at(fd, data, bookmark->size, bookmark->end - (off_t)bookmark->size) ==
               (ssize_t)bookmark->size &&
           memcmp(data, bookmark->data, bookmark->size) == 0;
}

static void bookmark_advance(struct bookmark *bookmark, struct bytes read)
{
    size_t added = MIN(read.size, BOOKMARK_SIZE), kept = MIN(bookmark->size, BOOKMARK_SIZE - added);
    memmove(bookmark->data, bookmark->data + bookmark->size - kept, kept);
    memcpy(bookmark->data + kept, read.data + read.size - added, added);
    bookmark->size = kept + added;
    bookmark->end += (off_t)read.size;
}

static struct log_part *add_part(struct log_follower *follower, uint64_t inode, off_t start, int64_t seen)
{
    struct log_part *part = NEW(struct log_part);
    *part = (struct log_part){.inode = inode, .start = start, .seen = seen};
    vec_push(&follower->parts, part);
    return part;
}

/* Drops the oldest text until no more than the limit is left. */
static void trim(struct log_follower *follower)
{
    vec_each(part, &follower->parts) {
        if (follower->total <= LOG_LIMIT)
            return;
        size_t dropped = MIN((*part)->text.size, follower->total - LOG_LIMIT);
        buf_drop(&(*part)->text, dropped);
        if (!(*part)->text.size)
            buf_cleanup(&(*part)->text);
        (*part)->start += (off_t)dropped;
        follower->total -= dropped;
        follower->too_long = true;
    }
}

static void read_more(struct log_follower *follower, struct followed_file *file)
{
    AUTO_FREE char *block = xrealloc(NULL, READ_SIZE, 1);
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return;
    if (status.st_size - file->bookmark.end > LOG_LIMIT) {
        file->bookmark = bookmark_at(file->fd, status.st_size - LOG_LIMIT);
        file->part = NULL;
        follower->too_long = true;
    }

    /*
     * The bookmark is checked after the read, so that a truncation between the two is not missed. The loop
     * stops at the size that the file had at first, in case it keeps growing.
     */
    do {
        int64_t now = host_now();
        ssize_t size = fd_read_at(file->fd, block, READ_SIZE, file->bookmark.end);
        if (!bookmark_holds(&file->bookmark, file->fd)) {
            file->bookmark = (struct bookmark){0};
            file->part = NULL;
            follower->truncated = true;
            continue;
        }
        if (size <= 0)
            return;

        if (!file->part)
            file->part = add_part(follower, file->inode, file->bookmark.end, now);
        buf_add(&file->part->text, block, (size_t)size);
        bookmark_advance(&file->bookmark, (struct bytes){block, (size_t)size});
        follower->total += (size_t)size;
        if (follower->total > LOG_LIMIT + LOG_LIMIT / 4)
            trim(follower);
    } while (file->bookmark.end < status.st_size);
}

static bool is_known(const struct log_follower *follower, uint64_t inode)
{
    vec_each(file, &follower->files)
        if (file->inode == inode)
            return true;
    return false;
}

/* Some loggers keep the name as a link to the current file. A link that leaves the directory is not followed:
 * a jailed command could make it lead to a file that it cannot read itself. */
static struct followed_file *open_current(struct log_follower *follower)
{
    struct stat status;
    AUTO_FREE char *resolved = file_resolve(follower->path);
    AUTO_FREE char *directory = path_dirname(resolved);
    if (!streq(directory, follower->directory)) {
        replace_string(&follower->problem, xstrdup("it has become a link to another directory"));
        return NULL;
    }

    AUTO_CLOSE int fd = file_open_regular(resolved, &status);
    if (fd < 0 && errno != ENOENT)
        replace_string(&follower->problem, xstrdup(strerror(errno)));
    if (fd < 0 || is_known(follower, status.st_ino))
        return NULL;

    if (follower->files.count == OPEN_LIMIT) {
        fd_cleanup(&follower->files.at[0].fd);
        follower->files.count--;
        memmove(follower->files.at, follower->files.at + 1,
                follower->files.count * sizeof(struct followed_file));
    }
    vec_push(&follower->files, (struct followed_file){.fd = fd_take(&fd), .inode = status.st_ino});
    return &follower->files.at[follower->files.count - 1];
}

static void poll_files(struct log_follower *follower)
{
    vec_each(file, &follower->files)
        read_more(follower, file);
    struct followed_file *added = open_current(follower);
    if (added)
        read_more(follower, added);
}

static void *follow_until_stopped(void *context)
{
    struct log_follower *follower = context;
    AUTO_CLOSE int changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    struct pollfd fds[] = {{.fd = follower->stop, .events = POLLIN}, {.fd = changes, .events = POLLIN}};
    for (int watch = -1; !fds[0].revents;) {
        if (watch < 0)
            watch = inotify_add_watch(changes, follower->directory, IN_MODIFY | IN_CREATE | IN_MOVED_TO);
        poll_files(follower);

        char events[16 * KIB];
        poll(fds, 1, BUSY_MS);
        poll(fds, LENGTH(fds), IDLE_MS);
        if (fds[1].revents && read(changes, events, sizeof(events)) < 0)
            fds[1].fd = -1;
    }
    return NULL;
}

struct log_follower *log_follower_start(const char *path)
{
    struct log_follower *follower = NEW(struct log_follower);
    follower->path = xstrdup(path);
    follower->directory = path_dirname(path);
    follower->began = host_now();
    follower->stop = eventfd(0, EFD_CLOEXEC);

    struct followed_file *file = open_current(follower);
    if (file) {
        file->bookmark = bookmark_at(file->fd, MAX(lseek(file->fd, 0, SEEK_END), 0));
        follower->before = file->bookmark;
    }

    /* The session has yet to block the signals that it handles, and this thread must never take one. */
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    follower->running =
        follower->stop >= 0 && thread_start(&follower->thread, follow_until_stopped, follower) == 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return follower;
}

static void stop(struct log_follower *follower)
{
    if (!follower->running)
        return;
    eventfd_write(follower->stop, 1);
    pthread_join(follower->thread, NULL);
    follower->running = false;
}

/*
 * Matches the names that logrotate and logging libraries use: app.log.1, app.log-20260102, app.1.log,
 * app.log.old.
 */
static bool is_rotated_name(const char *name, const char *log)
{
    size_t stem = strcspn(log + 1, ".") + 1;
    const char *rest = starts_with(name, log) ? name + strlen(log) : name + stem;
    if (strncmp(name, log, stem) != 0 || !*rest || !strchr(".-_", *rest))
        return false;
    return isdigit((uint8_t)rest[1]) || streq(rest + 1, "old") || streq(rest + 1, "bak");
}

static bool was_log(const struct log_history *history, uint64_t inode)
{
    vec_each(written, &history->inodes)
        if (*written == inode)
            return true;
    return false;
}

/* Adds the text of a rotated file. The thread may already have read it, or its start, before the rotation. */
static void merge_rotated(struct log_follower *follower, struct log_part *rotated)
{
    vec_each(each, &follower->parts) {
        struct log_part *part = *each;
        size_t common = MIN(part->text.size, rotated->text.size);
        if (part->start != rotated->start || part->has_rotated_file || !common ||
            memcmp(part->text.data, rotated->text.data, common) != 0)
            continue;
        buf_add(&part->text, rotated->text.data + common, rotated->text.size - common);
        part->has_rotated_file = true;
        follower->total += rotated->text.size - common;
        return;
    }

    struct log_part *added = add_part(follower, rotated->inode, rotated->start, rotated->seen);
    added->has_rotated_file = true;
    buf_add(&added->text, rotated->text.data, rotated->text.size);
    follower->total += rotated->text.size;
}

/* Reads a rotated file if it may hold text that the thread missed. */
static void recover_rotated(struct log_follower *follower, const struct log_history *history,
                            const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(path, &status);
    if (fd < 0 || is_known(follower, status.st_ino) || file_time(status.st_mtim) < follower->began)
        return;
    bool renamed = was_log(history, status.st_ino);
    if (!renamed && !history->truncated && !follower->truncated)
        return;

    struct log_part rotated = {
        .inode = renamed ? status.st_ino : 0,
        .start = bookmark_holds(&follower->before, fd) ? follower->before.end : 0,
        .seen = file_time(status.st_mtim),
    };
    if (follower->total + (size_t)(status.st_size - rotated.start) > 2 * LOG_LIMIT)
        return;

    size_t size = (size_t)MAX(status.st_size - rotated.start, 0);
    rotated.text.size = (size_t)MAX(fd_read_at(fd, buf_reserve(&rotated.text, size), size, rotated.start), 0);

    bool compressed = memchr(rotated.text.data, '\0', MIN(rotated.text.size, BINARY_SAMPLE));
    if (rotated.text.size && !compressed)
        merge_rotated(follower, &rotated);
    buf_cleanup(&rotated.text);
}

static int by_time_seen(const void *left, const void *right)
{
    const struct log_part *const *a = left, *const *b = right;
    return COMPARE((*a)->seen, (*b)->seen);
}

const log_parts *log_follower_finish(struct log_follower *follower, const struct log_history *history)
{
    stop(follower);
    poll_files(follower);

    DIR *listing = follower->too_long ? NULL : opendir(follower->directory);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = path_absolute(follower->directory, entry->d_name);
        if (is_rotated_name(entry->d_name, path_basename(follower->path)))
            recover_rotated(follower, history, path);
    }
    if (listing)
        closedir(listing);

    vec_sort(&follower->parts, by_time_seen);
    trim(follower);
    if (follower->too_long)
        replace_string(&follower->problem, xprintf("only its last %s are kept", show_size(LOG_LIMIT).text));
    else if (!follower->files.count && !follower->parts.count && !follower->problem)
        follower->problem = xstrdup(strerror(ENOENT));
    return &follower->parts;
}

const char *log_follower_problem(const struct log_follower *follower)
{
    return follower->problem;
}

void log_follower_free(struct log_follower *follower)
{
    if (!follower)
        return;
    stop(follower);
    vec_each(file, &follower->files)
        fd_cleanup(&file->fd);
    vec_each(part, &follower->parts) {
        buf_cleanup(&(*part)->text);
        free(*part);
    }
    fd_cleanup(&follower->stop);
    free(follower->files.at);
    free(follower->parts.at);
    free(follower->path);
    free(follower->directory);
    free(follower->problem);
    free(follower);
}
