/*
 * Anyone can put a file in /tmp, and nobody removes old maps. So a map counts only if it is a regular file
 * that the process's user owns and that has been written since the process began.
 *
 * V8 and CPython append to their maps. The JVM writes the whole file again each time that it is asked to.
 */
#include "collect/symbols/perf_map.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "sys/processes.h"

#define SIZE_LIMIT (64 * MIB)
/* For all the versions of a file that is written again and again. */
#define TOTAL_LIMIT (4 * SIZE_LIMIT)
#define CHUNK_SIZE (256 * KIB)
#define TAIL_SIZE 128
/* A file's time is that of the kernel's last tick. */
#define TIME_SLACK (SECOND / 100)
#define STAT_START_TIME 22

struct perf_map {
    enum rights rights;
    int directory; /* the process's /tmp, or -1 */
    char *name;
    uid_t owner;
    int64_t process_start;

    struct stat seen;     /* the file at the last refresh */
    off_t consumed;       /* how much of it is in `table`, or was left by an earlier process */
    char tail[TAIL_SIZE]; /* the bytes before `consumed`, which change if the file is written again */
    uint64_t total_read;
    bool exists;
    char *problem;
    struct jit_table table;
};

/* A symbolic link at /tmp is followed as the process would follow it. */
static int open_tmp(pid_t pid)
{
    AUTO_FREE char *path = xprintf("/proc/%d/root", pid);
    AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -1;

    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int directory = (int)syscall(SYS_openat2, root, "tmp", &how, sizeof(how));
    return directory >= 0 ? directory : openat(root, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* By the clock that files get their times from. */
static int64_t start_time(pid_t pid)
{
    AUTO(buf) struct buf stat = {0};
    struct timespec now, since_boot;

    process_read(pid, "stat", &stat);
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    int64_t ticks = (int64_t)process_stat_field(buf_text(&stat), STAT_START_TIME);
    return file_time(now) - file_time(since_boot) + ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

/* The line has the real user id and then the effective one. */
static uid_t effective_user(pid_t pid)
{
    AUTO(buf) struct buf status = {0};
    process_read(pid, "status", &status);

    const char *line = strstr(buf_text(&status), "\nUid:\t");
    return line ? (uid_t)process_figure(line + strlen("\nUid:\t"), "\t") : (uid_t)-1;
}

struct perf_map *perf_map_open(pid_t pid, enum rights rights)
{
    WITH_RIGHTS(rights);
    struct perf_map *map = NEW(struct perf_map);

    map->rights = rights;
    map->name = xprintf("perf-%d.map", thread_own_id(pid));
    map->owner = effective_user(pid);
    map->process_start = start_time(pid);
    map->directory = open_tmp(pid);
    return map;
}

static void set_problem(struct perf_map *map, const char *problem)
{
    replace_string(&map->problem, xprintf("/tmp/%s %s", map->name, problem));
}

static void read_tail(const struct perf_map *map, int fd, char tail[TAIL_SIZE])
{
    off_t size = MIN(map->consumed, TAIL_SIZE);
    memset(tail, 0, TAIL_SIZE);
    fd_read_at(fd, tail, (size_t)size, map->consumed - size);
}

static bool was_rewritten(const struct perf_map *map, int fd, const struct stat *status)
{
    char tail[TAIL_SIZE];
    read_tail(map, fd, tail);
    return status->st_ino != map->seen.st_ino || status->st_size < map->consumed ||
           memcmp(tail, map->tail, TAIL_SIZE) != 0;
}

static void read_new_lines(struct perf_map *map, int fd, off_t size)
{
    AUTO_FREE char *chunk = xrealloc(NULL, 1, CHUNK_SIZE);

    while (map->consumed < MIN(size, (off_t)SIZE_LIMIT) && map->total_read < TOTAL_LIMIT) {
        ssize_t count = fd_read_at(fd, chunk, CHUNK_SIZE, map->consumed);
        if (count <= 0)
            break;
        map->total_read += (uint64_t)count;

        size_t used = jit_table_add(&map->table, (struct bytes){chunk, (size_t)count});
        if (!used && count < (ssize_t)CHUNK_SIZE) /* the last line is still being written */
            break;
        if (!used)
            map->table.bad_lines++;
        map->consumed += used ? (off_t)used : count;
    }

    map->exists = true;
    if (size > (off_t)SIZE_LIMIT || map->total_read >= TOTAL_LIMIT || map->table.is_full)
        set_problem(map, "is too large, so only its start was read");
    else if (map->table.bad_lines)
        set_problem(map, "has lines that are not START SIZE NAME");
}

static void read_file(struct perf_map *map, int found, const struct stat *status)
{
    AUTO_CLOSE int fd = fd_reopen(found, O_RDONLY | O_NONBLOCK);
    if (fd < 0) {
        set_problem(map, "cannot be read");
        return;
    }

    if (was_rewritten(map, fd, status)) {
        jit_table_reset(&map->table);
        map->consumed = 0;
    }
    if (file_time(status->st_mtim) < map->process_start - TIME_SLACK) {
        set_problem(map, "was ignored, because it is older than the process");
        map->consumed = status->st_size;
    } else {
        read_new_lines(map, fd, status->st_size);
    }
    read_tail(map, fd, map->tail);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           file_time(a->st_ctim) == file_time(b->st_ctim);
}

void perf_map_refresh(struct perf_map *map)
{
    WITH_RIGHTS(map->rights);
    struct stat status;

    /* O_PATH, because opening a FIFO can block, and opening a device can have side effects. */
    AUTO_CLOSE int found = openat(map->directory, map->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0 || fstat(found, &status) < 0 || is_unchanged(&status, &map->seen))
        return;

    replace_string(&map->problem, NULL);
    if (!S_ISREG(status.st_mode))
        set_problem(map, "was ignored, because it is not a regular file");
    else if (status.st_uid != map->owner)
        set_problem(map, "was ignored, because it belongs to another user");
    else
        read_file(map, found, &status);
    map->seen = status;
}

const struct jit_function *perf_map_find(const struct perf_map *map, uint64_t address)
{
    return jit_table_find(&map->table, address);
}

bool perf_map_name_frame(const struct perf_map *map, struct frame *frame)
{
    const struct jit_function *function = frame->is_generated ? perf_map_find(map, frame->address) : NULL;
    if (!function)
        return false;

    frame->function = function->name;
    frame->script = function->script;
    frame->script_line = function->line;
    return true;
}

bool perf_map_exists(const struct perf_map *map)
{
    return map->exists;
}

const char *perf_map_problem(const struct perf_map *map)
{
    return map->problem;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;

    fd_cleanup(&map->directory);
    jit_table_cleanup(&map->table);
    free(map->name);
    free(map->problem);
    free(map);
}
