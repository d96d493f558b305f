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
#define PARTS 12
#define LONGEST_PART (SECOND * 10 * 60)

struct history {
    char *directory;
    int lock;
    int64_t keep, due;
    struct output *output;
};

struct history *history_open(const char *directory, int64_t keep)
{
    AUTO(history) struct history *history = NEW(struct history);
    *history = (struct history){
        .directory = xstrdup(directory), .lock = file_lock_directory(directory), .keep = keep};
    return history->lock < 0 ? NULL : TAKE(history);
}

bool history_is_due(const struct history *history, int64_t now)
{
    return now >= history->due;
}

/* A live stream has a small chunk for each interval. Written again in large ones, it takes a fraction of
 * that. */
static int pack(const char *path)
{
    AUTO_FREE char *packed = xprintf("%s.zst", path);
    AUTO_FREE char *directory = path_dirname(path);
    AUTO_FREE char *temporary = xprintf("%s/.packing.zst", directory);
    AUTO(input) struct input *input = input_open(&(strings){.at = (char **)&path, .count = 1});
    AUTO(output) struct output *output = input ? output_open(temporary, FORMAT_EVENTS) : NULL;
    struct stat status;
    if (!input && stat(path, &status) == 0 && !status.st_size) /* it was killed before its first flush */
        return unlink(path);
    if (!output || input_drain(input, output_sink(output)) < 0 || output_finish(output) < 0)
        return -1;
    AUTO_CLOSE int fd = open(temporary, O_RDONLY | O_CLOEXEC);
    if (stat(path, &status) < 0 || futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 ||
        fsync(fd) < 0 || rename(temporary, packed) < 0 || unlink(path) < 0)
        return fail_errno("cannot pack %s", path);
    return 0;
}

static int tidy(const struct history *history)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct dirent **entries;
    struct timespec now;
    int count = scandir(history->directory, &entries, NULL, alphasort), result = 0;
    clock_gettime(CLOCK_REALTIME, &now);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xprintf("%s/%s", history->directory, entries[i]->d_name);
        struct stat status;
        bool ours = starts_with(entries[i]->d_name, PREFIX) &&
                    (ends_with(path, "Z.kse") || ends_with(path, "Z.kse.zst")) && lstat(path, &status) == 0;
        if (ours && file_time(now) - file_time(status.st_mtim) > history->keep)
            unlink(path);
        else if (ours && ends_with(path, ".kse") && result == 0)
            result = pack(path);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return result;
}

int history_finish(struct history *history)
{
    AUTO(output) struct output *output = TAKE(history->output);
    return output && output_finish(output) < 0 ? -1 : tidy(history);
}

int history_turn(struct history *history, int64_t now)
{
    AUTO_FREE char *path = xprintf("%s/" PREFIX "%.23sZ.kse", history->directory, show_date(now).text);
    history->due = now + MIN(history->keep / PARTS, LONGEST_PART);
    return history_finish(history) < 0 || !(history->output = output_open(path, FORMAT_EVENTS)) ? -1 : 0;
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
    fd_cleanup(&history->lock);
    free(history->directory);
    free(history);
}
