/* Lists a source, and copies its files end to end into one scratch file. */
#include "content/match/original.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/pool.h"
#include "content/decode/archives.h"
#include "content/decode/decoders.h"

/*
 * A copy survives a run that overwrites the source in place. A single file that is larger than this is only
 * held open.
 */
#define COPY_LIMIT (256 * MIB)
#define ENCODED_PREFIX_SIZE DETECTION_SIZE
#define SAMPLE_SIZE MIB
#define SAMPLE_COUNT 16
/* The size of a compressed format's own header and trailer, which no compressor can avoid. */
#define FORMAT_OVERHEAD 48
/* The cache begins this far before the wanted offset, since a match is also extended backwards. */
#define CACHE_LOOKBEHIND 512

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_entry(struct tree *tree, FTSENT *found)
{
    const char *name = found->fts_level ? found->fts_path + strlen(tree->root) : "";
    if (found->fts_level)
        tree->entries.at[found->fts_parent->fts_number].has_children = true;
    found->fts_number = (long)tree->entries.count;

    struct tree_entry entry = {
        .name = xstrdup(name + (*name == '/')),
        .type = found->fts_statp->st_mode & S_IFMT,
    };
    if (S_ISLNK(entry.type))
        entry.target = file_link_target(found->fts_path) ?: xstrdup("");
    vec_push(&tree->entries, entry);
}

int tree_list(const char *path, struct tree *tree)
{
    tree->root = realpath(path, NULL);
    FTS *walk =
        tree->root ? fts_open((char *[]){tree->root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name) : NULL;
    if (!walk)
        return fail_errno("%s", path);

    int result = 0;
    for (;;) {
        errno = 0;
        FTSENT *found = fts_read(walk);
        if (!found)
            break;
        if (found->fts_errno)
            result = fail("%s: %s", found->fts_path, strerror(found->fts_errno));
        else if (found->fts_info != FTS_DP && !S_ISSOCK(found->fts_statp->st_mode) &&
                 !file_is_own(found->fts_statp))
            add_entry(tree, found);
    }
    if (errno)
        result = fail_errno("%s", path);
    fts_close(walk);

    mode_t type = tree->entries.count ? tree->entries.at[0].type : S_IFSOCK;
    if (result == 0 && !S_ISREG(type) && !S_ISDIR(type))
        return fail("%s is neither a regular file nor a directory, so it was not read", path);
    return result;
}

char *tree_path(const struct tree *tree, const struct tree_entry *entry)
{
    return path_absolute(tree->root, entry->name);
}

void tree_cleanup(struct tree *tree)
{
    vec_each(entry, &tree->entries) {
        free(entry->name);
        free(entry->target);
    }
    free(tree->entries.at);
    free(tree->root);
}

/* The first cause is the true one: later failures follow from it. */
void original_note_problem(struct original *original, const char *problem)
{
    if (problem && !original->problem)
        original->problem = xstrdup(problem);
}

static int copy_file(struct original *original, int fd, const char *path, off_t size)
{
    if (original->fd < 0)
        original->fd = file_large_scratch();
    if (original->fd < 0)
        return -1;
    if (lseek(original->fd, (off_t)original->size, SEEK_SET) < 0)
        return fail_errno("cannot set %s aside", path);

    errno = ENODATA;
    for (off_t done = 0; done < size;)
        if (sendfile(original->fd, fd, &done, (size_t)(size - done)) <= 0)
            return fail_errno("cannot set %s aside", path);
    return 0;
}

/* Whether the file is on a pseudo file system such as /proc, which has no blocks. */
static bool is_on_pseudo_fs(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_blocks == 0 && system.f_type != RAMFS_MAGIC &&
           system.f_type != TMPFS_MAGIC && system.f_type != FUSE_SUPER_MAGIC;
}

static int add_file(struct original *original, struct tree_entry *entry, size_t file_count)
{
    struct stat status;
    char head[ENCODED_PREFIX_SIZE];
    AUTO_FREE char *path = tree_path(&original->tree, entry);
    AUTO_CLOSE int fd = file_open_regular(path, &status);

    entry->file = original->files.count;
    vec_push(&original->files, (struct original_file){.offset = original->size, .name = entry->name});
    if (fd < 0)
        return fail_errno("%s", path);
    /* A file of /proc claims to be empty, and reading it may block or never end. */
    if (!status.st_blocks && is_on_pseudo_fs(fd))
        return fail("%s: the kernel makes up its contents", path);

    ssize_t count = fd_read_at(fd, head, MIN(sizeof(head), (size_t)status.st_size), 0);
    struct bytes prefix = {head, (size_t)MAX(count, 0)};
    if (encoding_detect(prefix) || archive_detect(prefix))
        map_put(&original->encoded_prefixes, prefix)->value = original;

    if (file_count == 1 && status.st_size > COPY_LIMIT) {
        original->fd = fd_take(&fd);
        original->mtime = file_time(status.st_mtim);
    } else if (copy_file(original, fd, path, status.st_size) < 0) {
        return -1;
    }
    original->files.at[entry->file].size = (uint64_t)status.st_size;
    original->size += (uint64_t)status.st_size;
    return 0;
}

/* Sets `outside_link` if the symbolic link leads to a file or directory outside the tree. */
static void note_link(struct original *original, const struct tree_entry *entry)
{
    struct stat status;
    AUTO_FREE char *path = tree_path(&original->tree, entry);
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (resolved && !path_below(resolved, original->tree.root) && stat(resolved, &status) == 0 &&
        (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        original->outside_link = xstrdup(entry->name);
}

struct original *original_open(const char *path)
{
    struct timespec now;
    if (!file_exists(path) && (errno == ENOENT || errno == ENOTDIR))
        return NULL;

    struct original *original = NEW(struct original);
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    original->fd = -1;
    original->path = xstrdup(path);
    original->taken = file_time(now);
    if (tree_list(path, &original->tree) < 0)
        original_note_problem(original, error_message());

    size_t files = 0;
    vec_each(entry, &original->tree.entries)
        files += S_ISREG(entry->type);
    vec_each(entry, &original->tree.entries) {
        if (S_ISREG(entry->type) && add_file(original, entry, files) < 0)
            original_note_problem(original, error_message());
        if (S_ISLNK(entry->type) && !original->outside_link)
            note_link(original, entry);
    }

    vec_each(file, &original->files) {
        struct map_entry *last = map_put(&original->by_size, KEY(file->size));
        file->next_of_size = last->value;
        last->value = file;
    }
    return original;
}

void original_check(struct original *original)
{
    struct stat status;
    if (original->mtime && (fstat(original->fd, &status) < 0 || file_time(status.st_mtim) != original->mtime))
        original_note_problem(original, "the run changed the source, which was too large to set aside");
}

ssize_t original_read(const struct original *original, char *data, size_t size, uint64_t offset)
{
    size = MIN(size, original->size - MIN(offset, original->size));
    if (size && fd_read_at(original->fd, data, size, (off_t)offset) != (ssize_t)size)
        return -1;
    return (ssize_t)size;
}

void original_note_unreadable(struct original *original)
{
    original_note_problem(original, "the source could not be read");
}

struct bytes original_peek(struct original *original, uint64_t offset, size_t size)
{
    __auto_type cache = &original->cache;
    if (offset >= original->size)
        return (struct bytes){0};

    size = MIN(size, original->size - offset);
    if (offset < cache->offset || offset + size > cache->offset + cache->size) {
        cache->offset = offset - MIN(offset, CACHE_LOOKBEHIND);
        ssize_t count = fd_read_at(original->fd, cache->data, sizeof(cache->data), (off_t)cache->offset);
        cache->size = (size_t)MAX(count, 0);
        if (offset + size > cache->offset + cache->size) {
            original_note_unreadable(original);
            return (struct bytes){0};
        }
    }
    return (struct bytes){cache->data + (offset - cache->offset), cache->size - (offset - cache->offset)};
}

size_t original_count_equal(struct original *original, uint64_t offset, struct bytes data)
{
    size_t equal = 0;
    for (struct bytes next; equal < data.size && (next = original_peek(original, offset + equal, 1)).size;) {
        size_t size = MIN(next.size, data.size - equal), i = 0;
        if (memcmp(next.data, data.data + equal, size) != 0) {
            while (next.data[i] == data.data[equal + i])
                i++;
            return equal + i;
        }
        equal += size;
    }
    return equal;
}

static struct digest hash_file(struct original *original, const struct original_file *file)
{
    AUTO(hasher) struct hasher *hasher = hasher_new();

    for (uint64_t done = 0; done < file->size;) {
        struct bytes next = original_peek(original, file->offset + done, 1);
        if (!next.size)
            break;
        hasher_add(hasher, next.data, MIN(next.size, file->size - done));
        done += next.size;
    }
    return hasher_finish(hasher);
}

/* Files are hashed only when something of their size turns up, and then all of that size at once. */
static void hash_files_of_size(struct original *original, uint64_t size)
{
    struct original_file *last = map_get(&original->by_size, KEY(size));
    if (!last || last->content)
        return;

    for (struct original_file *file = last; file; file = file->next_of_size) {
        struct digest digest = hash_file(original, file);
        struct map_entry *first = map_put(&original->by_digest, digest_bytes(&digest));
        file->next_equal = first->value;
        first->value = file;
    }

    /* Mark each file that has a predecessor. The unmarked ones are the heads, and become each list's
     * `content`. */
    for (struct original_file *file = last; file; file = file->next_of_size)
        if (file->next_equal)
            file->next_equal->content = file;
    for (struct original_file *file = last; file; file = file->next_of_size)
        for (struct original_file *equal = file->content ? NULL : file; equal; equal = equal->next_equal)
            equal->content = file;
}

struct original_file *original_identify(struct original *original, uint64_t size, const struct digest *digest)
{
    hash_files_of_size(original, size);
    return map_get(&original->by_digest, digest_bytes(digest));
}

struct original_file *original_content(struct original *original, struct original_file *file)
{
    if (!file->next_of_size && map_get(&original->by_size, KEY(file->size)) == file)
        return file;
    hash_files_of_size(original, file->size);
    return file->content;
}

bool original_has_encoded_prefix(const struct original *original, struct bytes head)
{
    head.size = MIN(head.size, ENCODED_PREFIX_SIZE);
    return map_get(&original->encoded_prefixes, head);
}

struct sample {
    const struct original *original;
    uint64_t offset, size, packed;
};

static void compress_sample(void *context)
{
    struct sample *sample = context;
    size_t bound = ZSTD_compressBound(SAMPLE_SIZE);
    AUTO_FREE char *data = xrealloc(NULL, SAMPLE_SIZE + bound, 1);

    ssize_t size = original_read(sample->original, data, SAMPLE_SIZE, sample->offset);
    sample->size = (uint64_t)MAX(size, 0);
    size_t packed = ZSTD_compress(data + SAMPLE_SIZE, bound, data, sample->size, ZSTD_CLEVEL_DEFAULT);
    sample->packed = ZSTD_isError(packed) ? SAMPLE_SIZE : packed;
}

static int add_sample(void *context, void *finished)
{
    struct sample *total = context;
    const struct sample *sample = finished;
    total->size += sample->size;
    total->packed += sample->packed;
    return 0;
}

uint64_t original_compressibility(struct original *original)
{
    struct sample total = {.packed = FORMAT_OVERHEAD};
    struct pool_work work = {
        .run = compress_sample, .deliver = add_sample, .release = free, .context = &total};
    struct pool *pool = pool_new(&work);
    uint64_t step = MAX(original->size / SAMPLE_COUNT, SAMPLE_SIZE);

    for (uint64_t offset = 0; offset < original->size; offset += step)
        pool_add(pool,
                 xmemdup(&(struct sample){.original = original, .offset = offset}, sizeof(struct sample)));
    pool_flush(pool);
    pool_free(pool);
    return total.size ? MAX(total.packed * 1000 / total.size, 1) : 1000;
}

void original_free(struct original *original)
{
    if (!original)
        return;
    fd_cleanup(&original->fd);
    tree_cleanup(&original->tree);
    map_clear(&original->by_size, NULL);
    map_clear(&original->by_digest, NULL);
    map_clear(&original->encoded_prefixes, NULL);
    free(original->files.at);
    free(original->path);
    free(original->outside_link);
    free(original->problem);
    free(original);
}
