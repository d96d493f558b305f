/*
 * The calling thread walks the tree and calls lstat(). Each name becomes a `struct scan_item` in a thread
 * pool, where hash_item() reads the file. The pool hands the items back in the order of the walk, and
 * report_item() emits them.
 *
 * In a tree of small files the system calls are most of the cost. So if readdir() says that a name is a
 * regular file, and it is to be hashed anyway, the walk does not look at it. The pool opens it relative to
 * its directory, and takes its status from the open file. If that does not work, it falls back on lstat().
 */
#include "collect/hash/tree_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>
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
/* DETAIL_SAMPLE hashes this many bytes of a tree. Each file counts for SEEK_COST more than its size. */
#define SAMPLE_BYTE_LIMIT (256 * MIB)
#define SEEK_COST (16 * KIB)
#define ENTROPY_SAMPLE (4 * KIB)
/* Decoding is many times slower than hashing, so past these it is done only for a claim. */
#define DECODING_SIZE_LIMIT (64 * MIB)
#define DECODED_SIZE_LIMIT GIB
/* Within that limit, a file may decode to a base size plus a multiple of its own. */
#define DECODED_SIZE_BASE (64 * MIB)
#define DECODED_SIZE_FACTOR 200
/* A walk that only takes metadata stops listing directories after this many names. */
#define METADATA_NAME_LIMIT 200000
/* At most this many directories are held open, and at most one in so many of the descriptors allowed. */
#define OPEN_DIRECTORY_LIMIT 256
#define DESCRIPTOR_SHARE 16

/* A directory that stays open while the walk is in it, or files in it wait in the pool. */
struct open_directory {
    struct tree_scan *scan;
    int fd;
    size_t users;
};

struct listed_name {
    char *name;
    bool regular; /* readdir() said that it is a regular file */
};

typedef VEC(struct listed_name) name_list;

struct scan_item {
    char *path;
    struct open_directory *directory; /* if this is set, the walk has left `status` to the pool */
    struct stat status;
    int error;
    const char *problem;
    bool wants_digest, wants_decoding, has_digest;
    const char *format;
    uint64_t entropy;
    struct leaf_layer *decoded; /* the largest file inside, if the format could be decoded */
    uint64_t entries;           /* the number of names in a directory */
    struct digest digest;
    int64_t time;
};

struct tree_scan {
    const char *phase;
    struct sink *sink;
    struct pool *pool;
    /* The paths that have a digest in this phase. A walk from one root meets no path twice, so its own are
     * only listed. They join the set if there is another. */
    struct map done;
    struct buf newly_done;
    int64_t last_time;
    size_t open_directories, open_directory_limit;
};

struct tree_walk {
    struct tree_scan *scan;
    globs set;
    enum detail detail;
    uint64_t names, bytes;
};

static bool is_pseudo_fs(const struct statfs *system)
{
    return system->f_type == PROC_SUPER_MAGIC || system->f_type == SYSFS_MAGIC ||
           system->f_type == CGROUP2_SUPER_MAGIC || system->f_type == CGROUP_SUPER_MAGIC ||
           system->f_type == DEBUGFS_MAGIC || system->f_type == TRACEFS_MAGIC;
}

static bool hashes_every_file(enum detail detail)
{
    return detail == DETAIL_HASH || detail == DETAIL_DECODE;
}

static void describe_head(struct scan_item *item, struct bytes head)
{
    struct byte_histogram histogram = {0};
    histogram_add(&histogram, (struct bytes){head.data, MIN(head.size, ENTROPY_SAMPLE)});
    item->format = sniff_format(head);
    item->entropy = histogram_entropy(&histogram);
}

static void decode(struct scan_item *item, int fd)
{
    if (streq(item->format, "text") || streq(item->format, "data"))
        return;

    uint64_t size = (uint64_t)item->status.st_size;
    AUTO(unwrapper) struct unwrapper unwrapper = {
        .budget = MIN(DECODED_SIZE_LIMIT, DECODED_SIZE_BASE + DECODED_SIZE_FACTOR * size),
    };
    unwrap_stored(
        &unwrapper,
        &(struct stored){.fd = fd, .extents = &(struct stored_extent){0, size}, .count = 1, .size = size});

    if (unwrapper.exhausted) {
        item->problem = "it decodes to too much, or through too many layers";
    } else if (!unwrapper.broken && *unwrapper.largest.format) {
        item->decoded = NEW(struct leaf_layer);
        *item->decoded = unwrapper.largest;
    }
}

/* Sets `digest`, and returns how many bytes it covers, or -1 with errno set. */
static off_t hash_contents(struct scan_item *item, int fd)
{
    char block[READ_SIZE];
    ssize_t count = read(fd, block, sizeof(block));
    if (count > 0)
        describe_head(item, (struct bytes){block, (size_t)count});

    /* Another read would only find the end. If the file has grown, the caller's fstat() shows it. */
    if (count == item->status.st_size && count < (ssize_t)sizeof(block) && item->status.st_blocks) {
        item->digest = digest_of((struct bytes){block, (size_t)count});
        return count;
    }

    /* Reading stops just past the size that the file had, in case it keeps growing. */
    AUTO(hasher) struct hasher *hasher = count < 0 ? NULL : hasher_new();
    off_t total = 0;
    while (count > 0) {
        hasher_add(hasher, block, (size_t)count);
        total += count;
        count = total <= item->status.st_size ? read(fd, block, sizeof(block)) : 0;
    }
    if (count < 0)
        return -1;

    item->digest = hasher_finish(hasher);
    return total;
}

static void stat_path(struct scan_item *item)
{
    if (lstat(item->path, &item->status) < 0) {
        item->error = errno;
        item->status = (struct stat){0};
    }
    item->time = host_now();
}

/* Opens a name that was listed as a regular file, and sets `status`. Something else may be mounted over the
 * name, and opening a device can have effects, so this does not cross a mount point. */
static int open_listed_file(struct scan_item *item)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_NOATIME,
                           .resolve = RESOLVE_NO_XDEV};
    const char *name = path_basename(item->path);
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, item->directory->fd, name, &how, sizeof(how));

    /* O_NOATIME is only for the owner of the file. */
    if (fd < 0 && errno == EPERM) {
        how.flags &= ~(uint64_t)O_NOATIME;
        fd = (int)syscall(SYS_openat2, item->directory->fd, name, &how, sizeof(how));
    }
    return fd >= 0 && fstat(fd, &item->status) == 0 && S_ISREG(item->status.st_mode) ? fd_take(&fd) : -1;
}

/* Runs on a thread of the pool. */
static void hash_item(void *job)
{
    struct scan_item *item = job;
    struct statfs system;
    struct stat after;
    if (!item->wants_digest)
        return;

    AUTO_CLOSE int fd = item->directory ? open_listed_file(item) : -1;
    if (fd < 0 && item->directory) {
        stat_path(item);
        if (S_ISDIR(item->status.st_mode))
            item->problem = "it changed while it was being hashed";
        if (!S_ISREG(item->status.st_mode))
            return;
    }
    if (fd < 0)
        fd = file_open_regular(item->path, &item->status);
    if (fd >= 0 && !item->status.st_blocks && fstatfs(fd, &system) == 0 && is_pseudo_fs(&system)) {
        item->problem = "the kernel makes up its contents";
        item->time = host_now();
        return;
    }

    off_t total = fd < 0 ? -1 : hash_contents(item, fd);
    item->time = host_now();
    if (total < 0 || fstat(fd, &after) < 0)
        item->error = errno;
    else if (total != after.st_size || file_time(after.st_mtim) != file_time(item->status.st_mtim))
        item->problem = "it changed while it was being hashed";
    item->has_digest = !item->error && !item->problem;

    if (item->has_digest && item->wants_decoding && item->format && total <= DECODING_SIZE_LIMIT)
        decode(item, fd);
}

static void open_directory_free(struct open_directory *directory)
{
    if (!directory || --directory->users)
        return;

    directory->scan->open_directories--;
    close(directory->fd);
    free(directory);
}
DEFINE_CLEANUP(open_directory)

static void free_item(void *job)
{
    struct scan_item *item = job;

    open_directory_free(item->directory);
    free(item->decoded);
    free(item);
}

static bool is_missing(const struct scan_item *item)
{
    return !item->status.st_mode && (item->error == ENOENT || item->error == ENOTDIR);
}

static const char *kind_name(const struct scan_item *item)
{
    if (item->status.st_mode)
        return file_kind_name(file_kind_of_mode(item->status.st_mode, file_device(item->status.st_rdev)));
    return is_missing(item) ? "missing" : "unknown";
}

static int report_item(void *context, void *job)
{
    struct tree_scan *scan = context;
    const struct scan_item *item = job;
    const struct stat *status = &item->status;
    AUTO_FREE char *target = S_ISLNK(status->st_mode) ? file_link_target(item->path) : NULL;

    scan->last_time = MAX(scan->last_time, item->time);
    struct event event = {.type = item->has_digest ? EVENT_FILE : EVENT_ENTRY, .time = scan->last_time};
    event.file = (struct file_fields){
        .path = item->path,
        .phase = scan->phase,
        .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .sha256 = item->has_digest ? digest_bytes(&item->digest) : (struct bytes){0},
        .kind = kind_name(item),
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
        .problem = item->error && !is_missing(item) ? strerror(item->error) : item->problem,
        .format = item->decoded ? item->decoded->format : item->format,
        .entropy = item->entropy,
        .decoded_sha256 = item->decoded ? digest_bytes(&item->decoded->digest) : (struct bytes){0},
        .decoded_size = item->decoded ? item->decoded->size : 0,
    };
    return sink_emit(scan->sink, &event);
}

static struct scan_item *new_item(const char *path)
{
    size_t size = strlen(path) + 1;
    struct scan_item *item = xcalloc(1, sizeof(*item) + size);

    item->path = memcpy(item + 1, path, size);
    return item;
}

static struct scan_item *stat_item(const char *path)
{
    struct scan_item *item = new_item(path);
    stat_path(item);
    return item;
}

static void remember_done(struct tree_scan *scan)
{
    list_each(path, buf_bytes(&scan->newly_done))
        set_add(&scan->done, bytes_of(path));
    scan->newly_done.size = 0;
}

static int submit(struct tree_scan *scan, struct scan_item *item, enum detail detail)
{
    bool regular = item->directory || S_ISREG(item->status.st_mode);
    if (regular && set_has(&scan->done, bytes_of(item->path))) {
        free_item(item);
        return 0;
    }

    item->wants_digest = regular && hashes_every_file(detail);
    item->wants_decoding = detail == DETAIL_DECODE;
    if (item->wants_digest)
        buf_item(&scan->newly_done, item->path);
    return pool_add(scan->pool, item);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct listed_name *)left)->name, ((const struct listed_name *)right)->name);
}

static void name_list_cleanup(name_list *names)
{
    vec_each(listed, names)
        free(listed->name);
    free(names->at);
}

/* Fills in the names below a directory, sorted. */
static void list_directory(struct scan_item *item, name_list *names)
{
    struct statfs system;
    if (statfs(item->path, &system) == 0 && is_pseudo_fs(&system)) {
        item->problem = "the kernel makes up its contents";
        return;
    }

    DIR *directory = opendir(item->path);
    while (directory) {
        errno = 0;
        struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            !file_is_own_or_copy(dirfd(directory), entry->d_name))
            vec_push(names, (struct listed_name){.name = xstrdup(entry->d_name),
                                                 .regular = entry->d_type == DT_REG});
    }

    item->error = errno;
    item->entries = names->count;
    if (directory)
        closedir(directory);
    vec_sort(names, by_name);
}

/* Reports one name, with no digest and no count of names. */
static int submit_unlisted(struct tree_scan *scan, const char *path)
{
    struct scan_item *item = stat_item(path);
    if (S_ISDIR(item->status.st_mode))
        item->problem = "not listed: no claim asks for it";
    remember_done(scan);
    return submit(scan, item, DETAIL_STAT);
}

static int report_scan(struct tree_scan *scan, const char *path, const char *resolved)
{
    AUTO_FREE char *target = file_link_target(path);
    if (tree_scan_flush(scan) < 0)
        return -1;

    scan->last_time = host_now();
    struct event event = {.type = EVENT_SCAN, .time = scan->last_time};
    event.scan = (struct scan_fields){.path = path,
                                      .phase = scan->phase,
                                      .resolved = streq(path, resolved) ? "" : resolved,
                                      .target = target};
    return sink_emit(scan->sink, &event);
}

/* A prohibition also covers what a matching link leads to. A directory there is not entered. */
static int visit_link_target(struct tree_walk *walk, const char *link)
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
    if (report_scan(walk->scan, link, resolved) < 0)
        return -1;
    return submit_unlisted(walk->scan, resolved);
}

/* Sets `*directory`, or leaves it NULL if no descriptor can be spared. */
static int open_directory(struct tree_scan *scan, const char *path, struct open_directory **directory)
{
    if (scan->open_directories == scan->open_directory_limit && pool_flush(scan->pool) < 0)
        return -1;
    if (scan->open_directories == scan->open_directory_limit)
        return 0;

    int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return 0;

    *directory = NEW(struct open_directory);
    **directory = (struct open_directory){.scan = scan, .fd = fd, .users = 1};
    scan->open_directories++;
    return 0;
}

static int submit_listed_file(struct tree_walk *walk, struct open_directory *directory, const char *path)
{
    struct scan_item *item = new_item(path);

    item->directory = directory;
    directory->users++;
    return submit(walk->scan, item, walk->detail);
}

static int visit(struct tree_walk *walk, const char *path, unsigned depth);

static int visit_names(struct tree_walk *walk, const char *path, const name_list *names, unsigned depth)
{
    AUTO(open_directory) struct open_directory *directory = NULL;
    AUTO(buf) struct buf child = {0};

    if (hashes_every_file(walk->detail) && open_directory(walk->scan, path, &directory) < 0)
        return -1;

    buf_printf(&child, "%s/", streq(path, "/") ? "" : path);
    size_t prefix_size = child.size;
    vec_each(listed, names) {
        child.size = prefix_size;
        buf_puts(&child, listed->name);

        bool skips_stat = directory && listed->regular && globs_match(&walk->set, buf_text(&child));
        int result = skips_stat ? submit_listed_file(walk, directory, child.data)
                                : visit(walk, buf_text(&child), depth);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* Scans `path` and what is below it. The root of a glob is reported even if it does not match. */
static int visit(struct tree_walk *walk, const char *path, unsigned depth)
{
    AUTO(name_list) name_list names = {0};
    bool matches = globs_match(&walk->set, path), reaches = globs_reach_below(&walk->set, path);
    bool is_root = depth == 0;
    if (!matches && !reaches && !is_root)
        return 0;

    struct scan_item *item = stat_item(path);
    bool directory = S_ISDIR(item->status.st_mode);
    if (S_ISLNK(item->status.st_mode) && !hashes_every_file(walk->detail) &&
        visit_link_target(walk, path) < 0) {
        free_item(item);
        return -1;
    }
    if (!matches && !directory && !is_root) {
        free_item(item);
        return 0;
    }

    if (directory && !hashes_every_file(walk->detail) && walk->names > METADATA_NAME_LIMIT)
        item->problem = "not listed: there are too many names to watch";
    else if (directory)
        list_directory(item, &names);
    walk->names += names.count;
    walk->bytes += directory ? 0 : (uint64_t)item->status.st_size + SEEK_COST;
    enum detail detail =
        walk->detail == DETAIL_SAMPLE && walk->bytes <= SAMPLE_BYTE_LIMIT ? DETAIL_HASH : walk->detail;
    if (submit(walk->scan, item, matches ? detail : DETAIL_STAT) < 0)
        return -1;

    return reaches && names.count ? visit_names(walk, path, &names, depth + 1) : 0;
}

static int visit_root(struct tree_walk *walk, const char *root)
{
    remember_done(walk->scan);
    return visit(walk, root, 0);
}

/* For a path that does not exist, reports the similar names that do, so that the judge can suggest them. */
static int report_lookalikes(struct tree_scan *scan, const char *path)
{
    AUTO(name_list) name_list names = {0};
    AUTO_FREE char *missing = xstrdup(path);
    AUTO_FREE char *parent = path_dirname(path);

    while (lstat(parent, &(struct stat){0}) < 0 && !streq(parent, "/")) {
        replace_string(&missing, TAKE(parent));
        parent = path_dirname(missing);
    }
    list_directory(&(struct scan_item){.path = parent}, &names);

    vec_each(listed, &names) {
        const char *name = listed->name;
        if (!names_resemble(path_basename(missing), name) && !name_is_part(path_basename(missing), name))
            continue;
        AUTO_FREE char *lookalike = path_absolute(parent, name);
        AUTO_FREE char *whole = xprintf("%s%s", lookalike, path + strlen(missing));
        if (lstat(whole, &(struct stat){0}) == 0 && submit_unlisted(scan, whole) < 0)
            return -1;
    }
    return 0;
}

static int report_root(struct tree_scan *scan, const char *root, const char *resolved, enum detail detail)
{
    AUTO_FREE char *parent = path_dirname(resolved);

    if (report_scan(scan, root, resolved) < 0)
        return -1;
    if (lstat(resolved, &(struct stat){0}) == 0)
        return 0;

    /* Whether the parent exists tells a file that is absent from a path that is mistyped. */
    if (tree_scan_path(scan, parent) < 0)
        return -1;
    return detail == DETAIL_STAT || detail == DETAIL_SAMPLE ? report_lookalikes(scan, resolved) : 0;
}

int tree_scan_globs(struct tree_scan *scan, const globs *set, enum detail detail)
{
    struct tree_walk walk = {.scan = scan, .detail = detail};
    int result = 0;
    vec_each(glob, set) {
        AUTO_FREE char *resolved = file_resolve(glob->root);
        globs_add_moved(&walk.set, glob, resolved);
        if (result == 0)
            result = report_root(scan, glob->root, resolved, detail);
    }

    vec_each(glob, &walk.set)
        if (result == 0 && !glob->exclude && detail != DETAIL_ROOT)
            result = visit_root(&walk, glob->root);
    globs_cleanup(&walk.set);
    return result;
}

int tree_scan_path(struct tree_scan *scan, const char *path)
{
    if (file_is_own_or_copy(AT_FDCWD, path))
        return 0;

    AUTO(name_list) name_list names = {0};
    struct scan_item *item = stat_item(path);
    if (S_ISDIR(item->status.st_mode))
        list_directory(item, &names);
    remember_done(scan);
    return submit(scan, item, DETAIL_DECODE);
}

struct tree_scan *tree_scan_new(const char *phase, struct sink *sink)
{
    struct tree_scan *scan = NEW(struct tree_scan);
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    *scan = (struct tree_scan){
        .phase = phase,
        .sink = sink,
        .open_directory_limit = MIN(OPEN_DIRECTORY_LIMIT, descriptors.rlim_cur / DESCRIPTOR_SHARE),
        .pool = pool_new(&(struct pool_work){
            .run = hash_item, .deliver = report_item, .release = free_item, .context = scan})};
    return scan;
}

int tree_scan_flush(struct tree_scan *scan)
{
    return pool_flush(scan->pool);
}

void tree_scan_free(struct tree_scan *scan)
{
    if (!scan)
        return;
    pool_free(scan->pool);
    set_cleanup(&scan->done);
    buf_cleanup(&scan->newly_done);
    free(scan);
}
