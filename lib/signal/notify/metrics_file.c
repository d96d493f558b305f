/* The thread that rewrites the file of metrics. */
#include "signal/notify/metrics_file.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/thread.h"

#define SAVE_INTERVAL_MS 5000

struct metrics_file {
    struct metrics *metrics;
    const char *path;
    int stop_fd; /* an eventfd */
    pthread_t thread;
    bool running;
};

/* The collector may read the file at any time, so it is replaced atomically. */
static int save(const struct metrics_file *file)
{
    AUTO(buf) struct buf text = {0};
    AUTO(atomic_file) struct atomic_file *out = atomic_file_open(file->path);
    if (!out)
        return -1;

    /* The mode is for node_exporter, which runs as another user. */
    metrics_print(file->metrics, &text);
    if (fd_write(out->fd, text.data, text.size) < 0 || fchmod(out->fd, 0644) < 0)
        return fail_errno("cannot write %s", file->path);
    return atomic_file_commit(out);
}

/* Failures are ignored. The file then goes stale, which its metric pulse_timestamp_seconds shows. */
static void *save_periodically(void *context)
{
    const struct metrics_file *file = context;
    struct pollfd stop = {.fd = file->stop_fd, .events = POLLIN};

    while (poll(&stop, 1, SAVE_INTERVAL_MS) <= 0)
        save(file);
    return NULL;
}

struct metrics_file *metrics_file_start(struct metrics *metrics, const char *path)
{
    AUTO(metrics_file) struct metrics_file *file = NEW(struct metrics_file);

    *file = (struct metrics_file){.metrics = metrics, .path = path, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (save(file) < 0)
        return NULL;

    int error = thread_start(&file->thread, save_periodically, file);
    if (error) {
        error_set(error, "cannot start a thread");
        return NULL;
    }
    file->running = true;
    return TAKE(file);
}

static void stop_thread(struct metrics_file *file)
{
    if (file->running && eventfd_write(file->stop_fd, 1) == 0)
        pthread_join(file->thread, NULL);
    file->running = false;
}

int metrics_file_finish(struct metrics_file *file)
{
    stop_thread(file);
    return save(file);
}

void metrics_file_free(struct metrics_file *file)
{
    if (!file)
        return;

    stop_thread(file);
    fd_cleanup(&file->stop_fd);
    free(file);
}
