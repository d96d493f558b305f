#include "collect/hash/tree_scan.h"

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
#include "base/resemble.h"
#include "base/units.h"
#include "content/match/search.h"
#include "evidence/stream/file_kind.h"

#define READ_SIZE (128 * KIB) /* small enough to stay in cache between the copy and the hash */
#define SAMPLE_BYTE_LIMIT (256 * MIB)
#define ENTROPY_SAMPLE (4 * KIB)
/* Decoding is many times slower than hashing, so past these it is done only for a claim. */
#define DECODING_SIZE_LIMIT (64 * MIB)
#define DECODED_SIZE_LIMIT GIB
#define WATCH_NAME_LIMIT 200000

struct item {
    char *path;
    struct stat status;
    int error;
    const char *problem;
    bool wants_digest, wants_decoding, has_digest;
    const char *format;
    uint64_t entropy;
    struct core *decoded;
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

static bool is_kernel_made(const struct statfs *system)
{
    return system->f_type == PROC_SUPER_MAGIC || system->f_type == SYSFS_MAGIC ||
           system->f_type == CGROUP2_SUPER_MAGIC || system->f_type == CGROUP_SUPER_MAGIC ||
           system->f_type == DEBUGFS_MAGIC || system->f_type == TRACEFS_MAGIC;
}

static void describe_head(struct item *item, struct bytes head)
{
    struct histogram histogram = {0};
    histogram_add(&histogram, (struct bytes){head.data, MIN(head.size, ENTROPY_SAMPLE)});
    item->format = sniff_format(head);
    item->entropy = histogram_entropy(&histogram);
}

static void decode(struct item *item, int fd)
{
    if (streq(item->format, "text") || streq(item->format, "data"))
        return;
    AUTO(peeling) struct peeling peeling = {
        .budget = MIN(DECODED_SIZE_LIMIT, 64 * MIB + 200 * (uint64_t)item->status.st_size)};
    uint64_t size = (uint64_t)item->status.st_size;
    peel_stored(&peeling,
                &(struct stored){.fd = fd, .extents = &(struct extent){0, size}, .count = 1, .size = size});
    if (peeling.exhausted)
        item->problem = "it decodes to too much, or through too many layers";
    else if (!peeling.broken && *peeling.largest.format)
        *(item->decoded = NEW(struct core)) = peeling.largest;
}

static void hash_item(void *job)
{
    struct item *item = job;
    struct statfs system;
    struct stat after;
    char block[READ_SIZE];
    if (!item->wants_digest)
        return;
    AUTO_CLOSE int fd = file_open_regular(item->path, &item->status);
    if (fd >= 0 && !item->status.st_blocks && fstatfs(fd, &system) == 0 && is_kernel_made(&system)) {
        item->problem = "the kernel makes up its contents";
        return;
    }
    AUTO(hasher) struct hasher *hasher = hasher_new();
    off_t total = 0;
    ssize_t count = -1;
    /* A file that keeps growing is not chased. */
    while (fd >= 0 && total <= item->status.st_size && (count = read(fd, block, sizeof(block))) > 0) {
        if (!total)
            describe_head(item, (struct bytes){block, (size_t)count});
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
    if (item->has_digest && item->wants_decoding && item->format && total <= DECODING_SIZE_LIMIT)
        decode(item, fd);
}

static void free_item(void *job)
{
    free(((struct item *)job)->path);
    free(((struct item *)job)->decoded);
    free(job);
}

static int report_item(void *context, void *job)
{
    struct survey *survey = context;
    const struct item *item = job;
    const struct stat *status = &item->status;
    bool missing = !status->st_mode && (item->error == ENOENT || item->error == ENOTDIR);
    AUTO_FREE char *target = S_ISLNK(status->st_mode) ? file_link_target(item->path) : NULL;
    survey->last_time = MAX(survey->last_time, item->time);
    struct event event = {.type = item->has_digest ? EVENT_FILE : EVENT_ENTRY, .time = survey->last_time};
    event.file = (struct file_fields){
        .path = item->path,
        .phase = survey->phase,
        .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .sha256 = item->has_digest ? digest_bytes(&item->digest) : (struct bytes){0},
        .kind = missing ? "missing"
                : status->st_mode
                    ? file_kind_name(file_kind_of_mode(status->st_mode, file_device(status->st_rdev)))
                    : "unknown",
        .mode = status->st_mode & ALLPERMS,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .mtime = file_time(status->st_mtim),
        .ctime = file_time(status->st_ctim),
        .device = file_device(status->st_dev),
        .inode = status->st_ino,
        .links = S_ISREG(status->st_mode) ? status->st_nlink : 0,
        .target = target,
        .entries = item->entries,
        .problem = item->error && !missing ? strerror(item->error) : item->problem,
        .format = item->decoded ? item->decoded->format : item->format,
        .entropy = item->entropy,
        .decoded_sha256 = item->decoded ? digest_bytes(&item->decoded->digest) : (struct bytes){0},
        .decoded_size = item->decoded ? item->decoded->size : 0,
    };
    return sink_emit(survey->sink, &event);
}

static struct item *look_at(const char *path)
{
    struct item *item = NEW(struct item);
    item->path = xstrdup(path);
    if (lstat(path, &item->status) < 0)
        *item = (struct item){.path = item->path, .error = errno};
    item->time = host_now();
    return item;
}

static int submit(struct survey *survey, struct item *item, enum detail detail)
{
    struct map_entry *done =
        S_ISREG(item->status.st_mode) ? map_put(&survey->done, bytes_of(item->path)) : NULL;
    if (done && done->value) {
        free_item(item);
        return 0;
    }
    item->wants_digest = done && detail >= DETAIL_HASH;
    item->wants_decoding = detail == DETAIL_DECODE;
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
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            !file_is_own_or_copy(dirfd(directory), entry->d_name))
            strings_add(names, entry->d_name);
    item->error = errno;
    item->entries = names->count;
    if (directory)
        closedir(directory);
    strings_sort(names);
}

/* Reports one name, with no digest and no count of names. */
static int submit_unlisted(struct survey *survey, const char *path)
{
    struct item *item = look_at(path);
    if (S_ISDIR(item->status.st_mode))
        item->problem = "not listed: no claim asks for it";
    return submit(survey, item, DETAIL_STAT);
}

static int report_scan(struct survey *survey, const char *path, const char *resolved)
{
    AUTO_FREE char *target = file_link_target(path);
    if (survey_flush(survey) < 0)
        return -1;

    survey->last_time = host_now();
    struct event event = {.type = EVENT_SCAN, .time = survey->last_time};
    event.scan = (struct scan_fields){.path = path,
                                      .phase = survey->phase,
                                      .resolved = streq(path, resolved) ? "" : resolved,
                                      .target = target};
    return sink_emit(survey->sink, &event);
}

/* A prohibition also covers what a matching link leads to. A directory there is not entered. */
static int visit_link_target(struct walk *walk, const char *link)
{
    AUTO_FREE char *target = file_link_target(link);
    AUTO_FREE char *directory = path_dirname(link);
    AUTO_FREE char *resolved = file_resolve(link);

    if (target && streq(resolved, link)) { /* it dangles */
        AUTO_FREE char *missing = path_absolute(directory, target);
        replace_string(&resolved, file_resolve(missing));
    }
    if (globs_match(&walk->set, resolved))
        return 0;
    if (report_scan(walk->survey, link, resolved) < 0)
        return -1;
    return submit_unlisted(walk->survey, resolved);
}

static int visit(struct walk *walk, const char *path, bool is_root)
{
    AUTO(strings) strings names = {0};
    bool matches = globs_match(&walk->set, path), reaches = globs_reach_below(&walk->set, path);
    if (!matches && !reaches && !is_root)
        return 0;
    struct item *item = look_at(path);
    bool directory = S_ISDIR(item->status.st_mode);
    if (S_ISLNK(item->status.st_mode) && walk->detail < DETAIL_HASH && visit_link_target(walk, path) < 0) {
        free_item(item);
        return -1;
    }
    if (!matches && !directory && !is_root) {
        free_item(item);
        return 0;
    }
    if (directory && walk->detail < DETAIL_HASH && walk->names > WATCH_NAME_LIMIT)
        item->problem = "not listed: there are too many names to watch";
    else if (directory)
        list_directory(item, &names);
    walk->names += names.count;
    walk->bytes += directory ? 0 : (uint64_t)item->status.st_size + 16 * KIB; /* a small file costs a seek */
    enum detail detail =
        walk->detail == DETAIL_SAMPLE && walk->bytes <= SAMPLE_BYTE_LIMIT ? DETAIL_HASH : walk->detail;
    if (submit(walk->survey, item, matches ? detail : DETAIL_STAT) < 0)
        return -1;
    vec_each(name, &names) {
        AUTO_FREE char *child = path_absolute(path, *name);
        if (reaches && visit(walk, child, false) < 0)
            return -1;
    }
    return 0;
}

/* Looks at the names that may have been meant by a path that does not exist, for the judge to suggest. */
static int report_lookalikes(struct survey *survey, const char *path)
{
    AUTO(strings) strings names = {0};
    AUTO_FREE char *missing = xstrdup(path);
    AUTO_FREE char *parent = path_dirname(path);

    while (lstat(parent, &(struct stat){0}) < 0 && !streq(parent, "/")) {
        replace_string(&missing, TAKE(parent));
        parent = path_dirname(missing);
    }
    list_directory(&(struct item){.path = parent}, &names);

    vec_each(name, &names) {
        if (!names_resemble(path_basename(missing), *name) && !name_is_part(path_basename(missing), *name))
            continue;
        AUTO_FREE char *lookalike = path_absolute(parent, *name);
        AUTO_FREE char *whole = xprintf("%s%s", lookalike, path + strlen(missing));
        if (lstat(whole, &(struct stat){0}) == 0 && submit_unlisted(survey, whole) < 0)
            return -1;
    }
    return 0;
}

static int report_root(struct survey *survey, const char *root, const char *resolved, enum detail detail)
{
    AUTO_FREE char *parent = path_dirname(resolved);

    if (report_scan(survey, root, resolved) < 0)
        return -1;
    if (lstat(resolved, &(struct stat){0}) == 0)
        return 0;

    /* Whether the parent exists tells a file that is absent from a path that is mistyped. */
    if (survey_name(survey, parent) < 0)
        return -1;
    return detail == DETAIL_STAT || detail == DETAIL_SAMPLE ? report_lookalikes(survey, resolved) : 0;
}

int survey_globs(struct survey *survey, const globs *set, enum detail detail)
{
    struct walk walk = {.survey = survey, .detail = detail};
    int result = 0;
    vec_each(glob, set) {
        AUTO_FREE char *resolved = file_resolve(glob->root);
        globs_add_moved(&walk.set, glob, resolved);
        if (result == 0)
            result = report_root(survey, glob->root, resolved, detail);
    }
    vec_each(glob, &walk.set)
        if (result == 0 && !glob->exclude && detail != DETAIL_ROOT)
            result = visit(&walk, glob->root, true);
    globs_cleanup(&walk.set);
    return result;
}

int survey_name(struct survey *survey, const char *path)
{
    if (file_is_own_or_copy(AT_FDCWD, path))
        return 0;

    AUTO(strings) strings names = {0};
    struct item *item = look_at(path);
    if (S_ISDIR(item->status.st_mode))
        list_directory(item, &names);
    return submit(survey, item, DETAIL_DECODE);
}

struct survey *survey_new(const char *phase, struct sink *sink)
{
    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){
        .phase = phase,
        .sink = sink,
        .pool = pool_new(&(struct pool_work){
            .run = hash_item, .deliver = report_item, .release = free_item, .context = survey})};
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
