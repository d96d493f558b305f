#include "hash/survey.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/map.h"
#include "base/path.h"
#include "base/pool.h"
#include "base/units.h"

#define READ_SIZE (128 * KIB) /* small enough to stay in cache between the copy and the hash */
#define SAMPLE_BYTE_LIMIT (256 * MIB)
#define WATCH_NAME_LIMIT 200000

struct item {
    char *path;
    struct stat status;
    int error;
    const char *problem;
    bool wants_digest, has_digest;
    uint64_t entries;
    struct digest digest;
    int64_t time;
};

struct survey {
    const char *phase;
    struct sink *sink;
    struct pool *pool;
    struct map done; /* paths that have a digest in this phase */
    int64_t last_time;
};

struct walk {
    struct survey *survey;
    globs set;
    enum detail detail;
    uint64_t names, bytes;
};

int survey_open(const char *path, struct stat *status)
{
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    CLEANUP(fd) int fd = open(path, flags | O_NOATIME);
    if (fd < 0 && errno == EPERM)
        fd = open(path, flags);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

static bool is_kernel_made(const struct statfs *system)
{
    return system->f_type == PROC_SUPER_MAGIC || system->f_type == SYSFS_MAGIC || system->f_type == CGROUP2_SUPER_MAGIC ||
           system->f_type == CGROUP_SUPER_MAGIC || system->f_type == DEBUGFS_MAGIC || system->f_type == TRACEFS_MAGIC;
}

static void hash_item(void *job)
{
    struct item *item = job;
    struct statfs system;
    struct stat after;
    char block[READ_SIZE];
    if (!item->wants_digest)
        return;
    CLEANUP(fd) int fd = survey_open(item->path, &item->status);
    if (fd >= 0 && !item->status.st_blocks && fstatfs(fd, &system) == 0 && is_kernel_made(&system)) {
        item->problem = "the kernel makes up its contents";
        return;
    }
    CLEANUP(hasher) struct hasher *hasher = hasher_new();
    off_t total = 0;
    ssize_t count = -1;
    /* A file that keeps growing is not chased. */
    while (fd >= 0 && total <= item->status.st_size && (count = read(fd, block, sizeof(block))) > 0) {
        hasher_add(hasher, block, (size_t)count);
        total += count;
    }
    item->time = host_now();
    if (count < 0 || fstat(fd, &after) < 0)
        item->error = errno;
    else if (total != after.st_size || file_time(after.st_mtim) != file_time(item->status.st_mtim))
        item->problem = "it changed while it was being hashed";
    item->has_digest = !item->error && !item->problem;
    item->digest = hasher_finish(hasher);
}

static void free_item(void *job)
{
    free(((struct item *)job)->path);
    free(job);
}

static int report_item(void *context, void *job)
{
    struct survey *survey = context;
    const struct item *item = job;
    const struct stat *status = &item->status;
    bool missing = !status->st_mode && (item->error == ENOENT || item->error == ENOTDIR);
    CLEANUP(heap) char *target = S_ISLNK(status->st_mode) ? file_link_target(item->path) : NULL;
    survey->last_time = MAX(survey->last_time, item->time);
    struct event event = {item->has_digest ? EVENT_FILE : EVENT_ENTRY, .time = survey->last_time};
    event.file = (struct file_fields){
        .path = item->path,
        .phase = survey->phase,
        .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .sha256 = item->has_digest ? digest_bytes(&item->digest) : (struct bytes){0},
        .kind = missing ? "missing" : status->st_mode ? file_kind(status->st_mode, file_device(status->st_rdev)) : "unknown",
        .mode = status->st_mode & ALLPERMS,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .mtime = file_time(status->st_mtim),
        .ctime = file_time(status->st_ctim),
        .device = file_device(status->st_dev),
        .inode = status->st_ino,
        .target = target,
        .entries = item->entries,
        .problem = item->error && !missing ? strerror(item->error) : item->problem,
    };
    return sink_emit(survey->sink, &event);
}

static struct item *look_at(const char *path)
{
    struct item *item = NEW(struct item);
    item->path = xstrdup(path);
    if (lstat(path, &item->status) < 0)
        *item = (struct item){item->path, .error = errno};
    item->time = host_now();
    return item;
}

static int submit(struct survey *survey, struct item *item, bool wants_digest)
{
    struct map_entry *done = S_ISREG(item->status.st_mode) ? map_put(&survey->done, bytes_of(item->path)) : NULL;
    if (done && done->value) {
        free_item(item);
        return 0;
    }
    item->wants_digest = done && wants_digest;
    if (item->wants_digest)
        done->value = survey;
    return pool_add(survey->pool, item);
}

/* Fills in the names below a directory, sorted. */
static void list_directory(struct item *item, strings *names)
{
    struct statfs system;
    if (statfs(item->path, &system) == 0 && is_kernel_made(&system)) {
        item->problem = "the kernel makes up its contents";
        return;
    }
    DIR *directory = opendir(item->path);
    for (struct dirent *entry; directory && (errno = 0, entry = readdir(directory));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strings_add(names, entry->d_name);
    item->error = errno;
    item->entries = names->count;
    if (directory)
        closedir(directory);
    strings_sort(names);
}

static int visit(struct walk *walk, const char *path, bool is_root)
{
    CLEANUP(strings) strings names = {0};
    bool matches = globs_match(&walk->set, path), reaches = globs_reach_below(&walk->set, path);
    if (!matches && !reaches && !is_root)
        return 0;
    struct item *item = look_at(path);
    bool directory = S_ISDIR(item->status.st_mode);
    if (!matches && !directory && !is_root) {
        free_item(item);
        return 0;
    }
    if (directory && walk->detail != DETAIL_HASH && walk->names > WATCH_NAME_LIMIT)
        item->problem = "not listed: there are too many names to watch";
    else if (directory)
        list_directory(item, &names);
    walk->names += names.count;
    walk->bytes += directory ? 0 : (uint64_t)item->status.st_size + 16 * KIB; /* a small file costs a seek */
    bool hash = walk->detail == DETAIL_HASH || (walk->detail == DETAIL_SAMPLE && walk->bytes <= SAMPLE_BYTE_LIMIT);
    if (submit(walk->survey, item, matches && hash) < 0)
        return -1;
    vec_each(name, &names) {
        CLEANUP(heap) char *child = path_absolute(path, *name);
        if (reaches && visit(walk, child, false) < 0)
            return -1;
    }
    return 0;
}

/* Without links as far as it exists. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || streq(path, "/"))
        return resolved ?: xstrdup(path);
    CLEANUP(heap) char *parent = path_dirname(path);
    CLEANUP(heap) char *resolved_parent = resolve(parent);
    return path_absolute(resolved_parent, path_basename(path));
}

static int report_root(struct survey *survey, const char *root, const char *resolved)
{
    CLEANUP(heap) char *target = file_link_target(root);
    CLEANUP(heap) char *parent = path_dirname(resolved);
    if (survey_flush(survey) < 0)
        return -1;
    survey->last_time = host_now();
    struct event scan = {EVENT_SCAN, .time = survey->last_time, .scan = {root, survey->phase, streq(root, resolved) ? "" : resolved, target}};
    if (sink_emit(survey->sink, &scan) < 0)
        return -1;
    /* Whether the parent exists tells a file that is absent from a path that is mistyped. */
    return faccessat(AT_FDCWD, resolved, F_OK, AT_SYMLINK_NOFOLLOW) < 0 ? survey_name(survey, parent) : 0;
}

int survey_globs(struct survey *survey, const globs *set, enum detail detail)
{
    struct walk walk = {survey, .detail = detail};
    int result = 0;
    vec_each(glob, set) {
        CLEANUP(heap) char *resolved = resolve(glob->root);
        globs_add_moved(&walk.set, glob, resolved);
        if (result == 0)
            result = report_root(survey, glob->root, resolved);
    }
    vec_each(glob, &walk.set)
        if (result == 0 && !glob->exclude && detail != DETAIL_ROOT)
            result = visit(&walk, glob->root, true);
    globs_cleanup(&walk.set);
    return result;
}

int survey_name(struct survey *survey, const char *path)
{
    CLEANUP(strings) strings names = {0};
    struct item *item = look_at(path);
    if (S_ISDIR(item->status.st_mode))
        list_directory(item, &names);
    return submit(survey, item, true);
}

struct survey *survey_new(const char *phase, struct sink *sink)
{
    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){phase, sink, pool_new(&(struct pool_work){hash_item, report_item, free_item, survey})};
    return survey;
}

int survey_flush(struct survey *survey)
{
    return pool_flush(survey->pool);
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    pool_free(survey->pool);
    map_clear(&survey->done, NULL);
    free(survey);
}
