#include "content/original.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"

/* Up to this a single file is copied, which also survives a run that overwrites it in place. */
#define COPY_LIMIT (256 * MIB)
#define SAMPLE_SIZE MIB
#define SAMPLE_COUNT 16

int list_files(const char *path, strings *files)
{
    CLEANUP(heap) char *root = realpath(path, NULL);
    FTS *walk = root ? fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    int result = walk ? 0 : fail_errno("%s", path);
    for (FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F)
            strings_add(files, entry->fts_path);
        else if (entry->fts_errno)
            result = fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));
    }
    if (walk)
        fts_close(walk);
    strings_sort(files);
    return result;
}

static int take_file(struct original *original, const char *path, bool alone)
{
    struct stat status;
    CLEANUP(fd) int fd = file_open_regular(path, &status);
    off_t done = 0;
    if (fd < 0)
        return fail_errno("%s", path);
    vec_push(&original->files, (struct original_file){original->size, (uint64_t)status.st_size});
    original->size += (uint64_t)status.st_size;
    if (alone && status.st_size > COPY_LIMIT) {
        original->fd = fd_take(&fd);
        original->mtime = file_time(status.st_mtim);
        return 0;
    }
    if (original->fd < 0 && (original->fd = file_large_scratch()) < 0)
        return -1;
    errno = ENODATA;
    while (done < status.st_size)
        if (sendfile(original->fd, fd, &done, (size_t)(status.st_size - done)) <= 0)
            return fail_errno("cannot set %s aside", path);
    return 0;
}

struct original *original_open(const char *path)
{
    CLEANUP(strings) strings files = {0};
    if (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return NULL;
    struct original *original = NEW(struct original);
    original->fd = -1;
    int result = list_files(path, &files);
    for (size_t i = 0; result == 0 && i < files.count; i++)
        result = take_file(original, files.at[i], files.count == 1);
    if (result < 0)
        original->problem = xstrdup(error_message());
    return original;
}

void original_check(struct original *original)
{
    struct stat status;
    if (original->mtime && (fstat(original->fd, &status) < 0 || file_time(status.st_mtim) != original->mtime))
        replace_string(&original->problem,
                       xstrdup("the run changed the source, which was too large to set aside"));
}

struct bytes original_peek(struct original *original, uint64_t offset, size_t size)
{
    __auto_type cache = &original->cache;
    if (offset >= original->size)
        return (struct bytes){0};
    size = MIN(size, original->size - offset);
    if (offset < cache->offset || offset + size > cache->offset + cache->size) {
        cache->offset = offset - MIN(offset, 512); /* a match is also followed backwards */
        ssize_t count = fd_read_at(original->fd, cache->data, sizeof(cache->data), (off_t)cache->offset);
        cache->size = (size_t)MAX(count, 0);
        if (offset + size > cache->offset + cache->size) {
            replace_string(&original->problem, xstrdup("the source could not be read"));
            return (struct bytes){0};
        }
    }
    return (struct bytes){cache->data + (offset - cache->offset), cache->size - (offset - cache->offset)};
}

const struct digest *original_digest(struct original *original, struct original_file *file)
{
    if (file->hashed)
        return &file->digest;
    CLEANUP(hasher) struct hasher *hasher = hasher_new();
    struct bytes piece;
    for (uint64_t done = 0;
         done < file->size && (piece = original_peek(original, file->offset + done, 1)).size;
         done += piece.size)
        hasher_add(hasher, piece.data, MIN(piece.size, file->size - done));
    file->digest = hasher_finish(hasher);
    file->hashed = true;
    return &file->digest;
}

uint64_t original_compressibility(struct original *original)
{
    /* What a format's own header and trailer cost: no program can be asked to save less. */
    uint64_t before = 0, after = 48, step = MAX(original->size / SAMPLE_COUNT, SAMPLE_SIZE);
    size_t bound = ZSTD_compressBound(SAMPLE_SIZE);
    CLEANUP(heap) char *sample = xrealloc(NULL, SAMPLE_SIZE + bound, 1);
    for (uint64_t offset = 0; offset < original->size; offset += step) {
        ssize_t size = fd_read_at(original->fd, sample, SAMPLE_SIZE, (off_t)offset);
        size_t packed =
            ZSTD_compress(sample + SAMPLE_SIZE, bound, sample, (size_t)MAX(size, 0), ZSTD_CLEVEL_DEFAULT);
        before += (uint64_t)MAX(size, 0);
        after += ZSTD_isError(packed) ? SAMPLE_SIZE : packed;
    }
    return before ? MAX(after * 1000 / before, 1) : 1000;
}

void original_free(struct original *original)
{
    if (!original)
        return;
    fd_cleanup(&original->fd);
    free(original->files.at);
    free(original->problem);
    free(original);
}
