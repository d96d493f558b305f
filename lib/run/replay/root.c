/*
 * The files are made only after the host has been unmounted, and before /proc is there. So even a path that
 * evidence/pack/index.c had wrongly let through could lead nowhere.
 *
 * A file that the run only looked at has its size and no data. One that was left out is empty, since a
 * program makes more sense of empty settings than of zeros. Everything belongs to the one user that the
 * namespace has.
 */
#include "run/replay/root.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "evidence/pack/contents.h"
#include "run/jail/mount_list.h"

#define OWNER_SHIFT 6
#define SCRATCH_MODE (S_ISVTX | ACCESSPERMS)

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};
static const char *const other_own_paths[] = {"/proc",      "/dev/pts",    "/dev/ptmx",  "/dev/fd",
                                              "/dev/stdin", "/dev/stdout", "/dev/stderr"};

typedef VEC(const char *) path_list;

struct root_builder {
    const struct pack *pack;
    bool lists_newest_first;
    struct map made;   /* the path at which a file with several names was made, by its first one */
    path_list *copies; /* for each blob, the files that have it */
};

static void root_builder_cleanup(struct root_builder *builder)
{
    for (size_t i = 0; i < builder->pack->blobs.entries.count; i++)
        free(builder->copies[i].at);
    free(builder->copies);
    map_clear(&builder->made, NULL);
}

bool root_provides(const char *path)
{
    for (size_t i = 0; i < LENGTH(devices); i++)
        if (path_below(path, devices[i]))
            return true;
    for (size_t i = 0; i < LENGTH(other_own_paths); i++)
        if (path_below(path, other_own_paths[i]))
            return true;
    return false;
}

/* The order in which tmpfs lists a directory is that of creation or its reverse, depending on the kernel. */
static bool lists_newest_first(void)
{
    const struct dirent *entry = NULL;

    mkdir("/old", S_IRWXU);
    mkdir("/new", S_IRWXU);
    DIR *listing = opendir("/");
    while (listing && (entry = readdir(listing)) && *entry->d_name == '.')
        continue;
    bool result = entry && streq(entry->d_name, "new");

    if (listing)
        closedir(listing);
    rmdir("/old");
    rmdir("/new");
    return result;
}

/* The owner gets the rights that the recorded user had, so that what was refused is refused again. */
static mode_t mode_of(const struct pack_file *file)
{
    return (mode_t)((file->fields->mode & ALLPERMS & ~(unsigned)S_IRWXU) | (file->fields->access & S_IRWXO)
                                                                               << OWNER_SHIFT);
}

static int make_regular(struct root_builder *builder, const struct pack_file *file)
{
    const char *path = file->fields->path;
    const char *first_name = (file->same_as ?: file)->fields->path;
    struct map_entry *made = map_put(&builder->made, bytes_of(first_name));
    if (made->value)
        return link(made->value, path);

    made->value = (void *)path;
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) < 0)
        return -1;
    if (file->blob)
        vec_push(&builder->copies[file->blob->index], path);
    return file->blob || *file->fields->omitted ? 0 : truncate(path, (off_t)file->fields->size);
}

static bool is_made(const struct pack_file *file)
{
    if (streq(file->fields->path, "/dev"))
        return file->kind == FILE_KIND_DIRECTORY;
    return file->kind != FILE_KIND_MISSING && file->kind != FILE_KIND_NONE &&
           !root_provides(file->fields->path);
}

static int make_entry(struct root_builder *builder, const struct pack_file *file)
{
    const char *path = file->fields->path;

    switch (file->kind) {
    case FILE_KIND_FILE:
        return make_regular(builder, file);
    case FILE_KIND_DIRECTORY:
        return mkdir(path, S_IRWXU);
    case FILE_KIND_LINK:
        return symlink(file->fields->target, path);
    case FILE_KIND_PIPE:
        return mknod(path, S_IFIFO, 0);
    default: /* No device can be made here. A socket cannot be opened, as one without a driver cannot. */
        return mknod(path, S_IFSOCK, 0);
    }
}

static int make_children(struct root_builder *builder, const struct pack_file *directory)
{
    size_t count = directory->children.count;

    for (size_t i = 0; i < count; i++) {
        const struct pack_file *file =
            directory->children.at[builder->lists_newest_first ? count - 1 - i : i];

        if (!is_made(file))
            continue;
        if (make_entry(builder, file) < 0)
            return fail_errno("cannot make %s", file->fields->path);
        if (make_children(builder, file) < 0)
            return -1;
    }
    return 0;
}

static int write_piece(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    const struct root_builder *builder = context;

    vec_each(path, &builder->copies[blob->index]) {
        AUTO_CLOSE int fd = open(*path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);

        if (fd < 0 || fd_write(fd, piece.data, piece.size) < 0)
            return fail_errno("cannot write %s", *path);
    }
    return 0;
}

static void set_times(const char *path, int64_t atime, int64_t mtime)
{
    utimensat(AT_FDCWD, path, (struct timespec[]){timespec_of(atime), timespec_of(mtime)},
              AT_SYMLINK_NOFOLLOW);
}

static void set_attributes(const struct pack_file *file)
{
    if (file->kind != FILE_KIND_LINK)
        chmod(file->fields->path, mode_of(file));
    set_times(file->fields->path, file->fields->atime, file->fields->mtime);

    vec_each(child, &file->children)
        if (is_made(*child))
            set_attributes(*child);
}

static int put_replacement(const struct replacement_file *file)
{
    mounts_make_parents(file->path);

    AUTO_CLOSE int fd = open(file->path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, S_IRUSR);
    if (fd < 0 || fd_write(fd, file->contents.data, file->contents.size) < 0 || fchmod(fd, file->mode) < 0)
        return fail_errno("cannot put a file at %s", file->path);
    set_times(file->path, file->mtime, file->mtime);
    return 0;
}

/* For what a fix or a shell may need although the recorded run did not. */
static void add_scratch_directory(const struct pack *pack, const char *path)
{
    if (!map_get(&pack->files, bytes_of(path)) && mkdir(path, 0) == 0)
        chmod(path, SCRATCH_MODE);
}

static int fill(const struct replay_plan *plan)
{
    const struct pack *pack = plan->pack;
    const struct pack_file *top = map_get(&pack->files, bytes_of("/"));
    AUTO(root_builder) struct root_builder builder = {
        .pack = pack,
        .lists_newest_first = lists_newest_first(),
        .copies = xcalloc(pack->blobs.entries.count + 1, sizeof(*builder.copies)),
    };
    struct statfs room;

    if (statfs("/", &room) == 0 && pack->files_size > room.f_blocks * (uint64_t)room.f_bsize)
        return fail("its files take %s, and a replay may use only half of this machine's memory for them",
                    show_size(pack->files_size).text);
    if (make_children(&builder, top) < 0 || pack_read_contents(pack, NULL, write_piece, &builder) < 0)
        return -1;

    mkdir("/dev", 0755);
    add_scratch_directory(pack, "/tmp");
    add_scratch_directory(pack, "/dev/shm");
    mounts_link_devices();
    set_attributes(top);

    vec_each(file, &plan->replacements)
        if (put_replacement(file) < 0)
            return -1;
    return 0;
}

int root_enter(const struct replay_plan *plan)
{
    AUTO(mount_list) mount_list mounts = {0};

    if (mounts_begin() < 0 ||
        mounts_add_file_system(&mounts, "/", "tmpfs", NOSUID_NODEV, (const char *[]){NULL}) < 0 ||
        mounts_add_kernel(&mounts) < 0)
        return -1;
    for (size_t i = 0; i < LENGTH(devices); i++)
        if (file_exists(devices[i]) &&
            mounts_add_granted(&mounts, &(struct path_grant){.path = (char *)devices[i], .device = true}) < 0)
            return -1;

    if (mounts_enter_root(&mounts) < 0 || fill(plan) < 0 || mounts_attach(&mounts) < 0)
        return -1;
    return chdir(plan->pack->start->pack.directory) < 0
               ? fail_errno("cannot enter %s", plan->pack->start->pack.directory)
               : 0;
}
