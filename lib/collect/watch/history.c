/*
 * Rotates the files of a history. The current one is watch-DATE.kse. When it ends, it is rewritten as
 * watch-DATE.kse.zst with the same modification time, and that time decides when it expires.
 */
#include "collect/watch/history.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/rights.h"
#include "base/units.h"

#define PREFIX "watch-"
/* A file spans this fraction of the time that is kept, up to MAX_FILE_SPAN. */
#define FILES_PER_HISTORY 12
#define MAX_FILE_SPAN (10 * MINUTE)

struct history {
    char *directory;
    int lock_fd;
    int64_t keep;
    int64_t next_rotation;
    struct output *output;
};

struct history *history_open(const char *directory, int64_t keep)
{
    AUTO(history) struct history *history = NEW(struct history);

    *history = (struct history){
        .directory = xstrdup(directory),
        .lock_fd = file_lock_directory(directory),
        .keep = keep,
    };
    return history->lock_fd < 0 ? NULL : TAKE(history);
}

bool history_needs_rotation(const struct history *history, int64_t now)
{
    return now >= history->next_rotation;
}

/* A live stream has a small chunk for each interval. Rewritten in large chunks, it takes a fraction of the
 * space. */
static int compress_file(const char *path)
{
    AUTO_FREE char *compressed = xprintf("%s.zst", path);
    AUTO_FREE char *directory = path_dirname(path);
    AUTO_FREE char *temporary = xprintf("%s/.packing.zst", directory);
    struct stat status;

    AUTO(input) struct input *input = input_open(&(strings){.at = (char **)&path, .count = 1});
    if (!input) {
        /* A watcher that is killed before its first flush leaves an empty file. */
        bool empty = stat(path, &status) == 0 && !status.st_size;
        return empty ? unlink(path) : -1;
    }

    AUTO(output) struct output *output = output_open(temporary, FORMAT_EVENTS);
    if (!output || input_drain(input, output_sink(output)) < 0 || output_finish(output) < 0)
        return -1;

    AUTO_CLOSE int fd = open(temporary, O_RDONLY | O_CLOEXEC);
    if (stat(path, &status) < 0 || futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 ||
        fsync(fd) < 0 || rename(temporary, compressed) < 0 || unlink(path) < 0)
        return fail_errno("cannot pack %s", path);
    return 0;
}

static int is_history_file(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return starts_with(name, PREFIX) && (ends_with(name, "Z.kse") || ends_with(name, "Z.kse.zst"));
}

/* After a failure it compresses no more, but it still removes what has expired. */
static int expire_and_compress(const struct history *history)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct dirent **entries;
    struct timespec now;
    int result = 0;

    int count = scandir(history->directory, &entries, is_history_file, alphasort);
    if (count < 0)
        return 0;
    clock_gettime(CLOCK_REALTIME, &now);

    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = xprintf("%s/%s", history->directory, entry->d_name);
        struct stat status;
        if (lstat(path, &status) < 0)
            continue;

        if (file_time(now) - file_time(status.st_mtim) > history->keep)
            unlink(path);
        else if (ends_with(path, ".kse") && result == 0)
            result = compress_file(path);
    }
    free(entries);
    return result;
}

int history_finish(struct history *history)
{
    AUTO(output) struct output *output = TAKE(history->output);

    if (output && output_finish(output) < 0)
        return -1;
    return expire_and_compress(history);
}

int history_rotate(struct history *history, int64_t now)
{
    /* The first 23 characters of a date go down to the millisecond. */
    AUTO_FREE char *path = xprintf("%s/" PREFIX "%.23sZ.kse", history->directory, show_date(now).text);

    history->next_rotation = now + MIN(history->keep / FILES_PER_HISTORY, MAX_FILE_SPAN);
    if (history_finish(history) < 0)
        return -1;

    history->output = output_open(path, FORMAT_EVENTS);
    return history->output ? 0 : -1;
}

struct output *history_output(struct history *history)
{
    return history->output;
}

void history_free(struct history *history)
{
    if (!history)
        return;

    output_free(history->output);
    fd_cleanup(&history->lock_fd);
    free(history->directory);
    free(history);
}
