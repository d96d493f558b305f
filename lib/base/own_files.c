/* The registry of the files that KernelSight itself writes while a command runs. */
#include "base/own_files.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"

#define BLOCK_SIZE (64 * KIB)

struct own_file {
    char *name;
    dev_t device;
    ino_t inode;
    int fd; /* open for OWN_FILE_TEMPORARY, to compare copies with; otherwise -1 */
};

static VEC(struct own_file) own_files;

static int open_entry(int directory, const char *name)
{
    return openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

void file_mark_own(int directory, const char *name, enum own_file_kind kind)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;

    vec_push(&own_files, (struct own_file){
                             .name = xstrdup(name),
                             .device = status.st_dev,
                             .inode = status.st_ino,
                             .fd = kind == OWN_FILE_TEMPORARY ? open_entry(directory, name) : -1,
                         });
}

bool file_is_own(const struct stat *status)
{
    vec_each(own, &own_files)
        if (own->device == status->st_dev && own->inode == status->st_ino)
            return true;
    return false;
}

static const struct own_file *find_named(const char *name)
{
    vec_each(own, &own_files)
        if (streq(own->name, name))
            return own;
    return NULL;
}

static bool is_prefix(int copy, int original)
{
    char copy_block[BLOCK_SIZE], original_block[BLOCK_SIZE];
    for (off_t offset = 0;; offset += BLOCK_SIZE) {
        ssize_t size = fd_read_at(copy, copy_block, BLOCK_SIZE, offset);
        if (size < 0 || fd_read_at(original, original_block, (size_t)size, offset) != size ||
            memcmp(copy_block, original_block, (size_t)size) != 0)
            return false;
        if (size < BLOCK_SIZE)
            return true;
    }
}

bool file_is_own_or_copy(int directory, const char *name)
{
    const struct own_file *own = find_named(path_basename(name));
    struct stat status;
    if (!own || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (file_is_own(&status))
        return true;

    AUTO_CLOSE int copy = own->fd >= 0 && S_ISREG(status.st_mode) ? open_entry(directory, name) : -1;
    return copy >= 0 && is_prefix(copy, own->fd);
}
