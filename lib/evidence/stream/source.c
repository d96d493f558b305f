/* The buffering of a source, and the sources for memory, descriptors and zstd. */
#include "evidence/stream/source.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"

#define PULL_SIZE (256 * KIB)
#define INTERRUPT_TIMEOUT (5 * SECOND)
#define POLL_TIMEOUT_MS 200
#define IDLE_INTERVAL (50 * MILLISECOND)

#define ZSTD_FRAME_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_SKIPPABLE_MAGIC "\x50\x2a\x4d\x18" /* the output of pzstd begins with a skippable frame */
#define ZSTD_INPUT_STEP (4 * KIB)
/* A frame may ask for gigabytes of window. 32 MB covers every zstd level short of --ultra and --long. */
#define WINDOW_LOG_LIMIT 25

struct bytes source_peek(struct source *source, size_t size)
{
    while (source->held.size - source->used < size && !source->ended) {
        buf_drop(&source->held, source->used);
        source->used = 0;

        /* With room for the wanted bytes too, pulling again after a short read does not move the buffer. */
        char *room = buf_reserve(&source->held, PULL_SIZE + MIN(size - source->held.size, PULL_SIZE));
        ssize_t count = source->pull(source, room, PULL_SIZE);
        if (count < 0)
            source->problem = xstrdup(error_message());
        source->ended = count <= 0;
        source->held.size += (size_t)MAX(count, 0);
    }
    return (struct bytes){source->held.data + source->used, source->held.size - source->used};
}

void source_skip(struct source *source, size_t size)
{
    source->used += size;
    source->offset += size;
}

bool source_next_piece(struct source *source, struct bytes *piece)
{
    *piece = source_peek(source, 1);
    source_skip(source, piece->size);
    return piece->size > 0;
}

bool source_starts_with(struct source *source, size_t offset, const char *magic)
{
    size_t length = strlen(magic);
    struct bytes head = source_peek(source, offset + length);
    return head.size >= offset + length && memcmp(head.data + offset, magic, length) == 0;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    buf_cleanup(&source->held);
    replace_string(&source->problem, NULL);
    if (source->release)
        source->release(source);
}

static void release_plain(struct source *source)
{
    free(source);
}

struct source *source_of_bytes(struct bytes bytes)
{
    struct source *source = NEW(struct source);
    *source = (struct source){.release = release_plain, .ended = true};
    buf_reserve(&source->held, bytes.size);
    buf_add(&source->held, bytes.data, bytes.size);
    return source;
}

struct file_source {
    struct source source;
    int fd;
    bool may_block; /* it is not a regular file */
    const struct idle_hook *idle;
    int64_t last_idle;
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal)
{
    interrupted = signal;
}

void source_outlast_interrupt(void)
{
    static const int signals[] = {SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction old;
    for (size_t i = 0; i < LENGTH(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

/* Waits until the descriptor is readable, and calls the idle hook meanwhile. */
static int wait_for_data(struct file_source *file)
{
    static int64_t deadline; /* shared by all sources, so that their timeouts do not add up */
    struct pollfd wanted = {.fd = file->fd, .events = POLLIN};
    for (int timeout = 0;; timeout = POLL_TIMEOUT_MS) {
        bool ready = poll(&wanted, 1, timeout) > 0;
        int64_t now = host_monotonic();
        if (interrupted && !deadline)
            deadline = now + INTERRUPT_TIMEOUT;
        if (deadline && now > deadline)
            return fail("reading was interrupted");

        if (file->idle && file->idle->call && (!ready || now - file->last_idle > IDLE_INTERVAL)) {
            file->idle->call(file->idle->context);
            file->last_idle = now;
        }
        if (ready)
            return 0;
    }
}

static ssize_t pull_file(struct source *source, char *data, size_t size)
{
    struct file_source *file = CONTAINER_OF(source, struct file_source, source);
    for (;;) {
        if (file->may_block && wait_for_data(file) < 0)
            return -1;
        ssize_t count = read(file->fd, data, size);
        if (count >= 0)
            return count;
        if (errno != EINTR && errno != EAGAIN)
            return fail_errno("cannot read");
    }
}

static void release_file(struct source *source)
{
    struct file_source *file = CONTAINER_OF(source, struct file_source, source);
    close(file->fd);
    free(file);
}

struct source *source_open(const char *path, const struct idle_hook *idle)
{
    AUTO_CLOSE int fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                         : file_open(path, O_RDONLY);
    struct stat status;
    bool opened = fd >= 0 && fstat(fd, &status) == 0;
    if (!opened || S_ISDIR(status.st_mode)) {
        error_set(opened ? EISDIR : errno, "%s", path);
        return NULL;
    }

    struct file_source *file = NEW(struct file_source);
    *file = (struct file_source){.source = {.pull = pull_file, .release = release_file},
                                 .fd = fd_take(&fd),
                                 .may_block = !S_ISREG(status.st_mode),
                                 .idle = idle};
    return &file->source;
}

struct source *source_of_file(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        error_set(errno, "cannot read scratch space");
        return NULL;
    }

    struct file_source *file = NEW(struct file_source);
    *file = (struct file_source){.source = {.pull = pull_file, .release = release_file}, .fd = copy};
    lseek(copy, 0, SEEK_SET);
    return &file->source;
}

struct zstd_source {
    struct source source, *inner;
    ZSTD_DCtx *context;
    bool inside_frame;
    bool output_pending; /* zstd may have more output without any more input */
};

static ssize_t pull_zstd(struct source *source, char *data, size_t size)
{
    struct zstd_source *zstd = CONTAINER_OF(source, struct zstd_source, source);
    ZSTD_outBuffer out = {.dst = data, .size = size, .pos = 0};
    while (!out.pos) {
        struct bytes next = source_peek(zstd->inner, zstd->output_pending ? 0 : 1);
        if (!next.size && !zstd->output_pending) {
            if (zstd->inner->problem)
                return fail("%s", zstd->inner->problem);
            return zstd->inside_frame ? fail("the compressed data is cut short") : 0;
        }

        /* A failing call discards its output, so small steps preserve what comes before the damage. */
        ZSTD_inBuffer in = {.src = next.data, .size = MIN(next.size, ZSTD_INPUT_STEP), .pos = 0};
        size_t hint = ZSTD_decompressStream(zstd->context, &out, &in);
        if (ZSTD_isError(hint))
            return fail("the compressed data is corrupt (%s)", ZSTD_getErrorName(hint));
        source_skip(zstd->inner, in.pos);
        zstd->inside_frame = hint != 0;
        zstd->output_pending = hint != 0 && out.pos == out.size;
    }
    return (ssize_t)out.pos;
}

static void release_zstd(struct source *source)
{
    struct zstd_source *zstd = CONTAINER_OF(source, struct zstd_source, source);
    ZSTD_freeDCtx(zstd->context);
    source_free(zstd->inner);
    free(zstd);
}

struct source *source_decompress(struct source *inner)
{
    if (!source_starts_with(inner, 0, ZSTD_FRAME_MAGIC) &&
        !source_starts_with(inner, 0, ZSTD_SKIPPABLE_MAGIC))
        return inner;

    struct zstd_source *zstd = NEW(struct zstd_source);
    *zstd = (struct zstd_source){
        .source = {.pull = pull_zstd, .release = release_zstd}, .inner = inner, .context = ZSTD_createDCtx()};
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, WINDOW_LOG_LIMIT);
    return &zstd->source;
}
