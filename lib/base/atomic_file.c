/* Writes a file without a name (O_TMPFILE), and links and renames it into place at the end. */
#include "base/atomic_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"

struct atomic_file *atomic_file_open(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO(atomic_file) struct atomic_file *file = NEW(struct atomic_file);
    file->fd = -1;

    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(0, "cannot write %s: it exists and is not a regular file", path);
        return NULL;
    }

    file->path = held_path_open(path);
    if (file->path)
        file->fd = file_open_temporary(file->path->directory, &file->temporary_name);
    if (file->fd < 0) {
        error_set(errno, "cannot write %s", path);
        return NULL;
    }
    return TAKE(file);
}

/* linkat() cannot replace an existing file, so a file without a name gets a temporary one for renameat(). */
static int give_temporary_name(struct atomic_file *file)
{
    AUTO_FREE char *fd_link = xprintf("/proc/self/fd/%d", file->fd);
    AUTO_FREE char *name = file_temporary_name();
    if (held_path_revive(file->path) < 0 ||
        linkat(AT_FDCWD, fd_link, file->path->directory, name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    file->temporary_name = TAKE(name);
    return 0;
}

int atomic_file_commit(struct atomic_file *file)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    const struct held_path *path = file->path;
    if (fsync(file->fd) < 0 || (!file->temporary_name && give_temporary_name(file) < 0) ||
        renameat(path->directory, file->temporary_name, path->directory, path->name) < 0)
        return fail_errno("cannot write %s", path->given);
    replace_string(&file->temporary_name, NULL);

    AUTO_CLOSE int parent = openat(path->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0 && fsync(parent) < 0 && errno != EINVAL)
        return fail_errno("cannot sync %s", path->parent);
    return 0;
}

void atomic_file_free(struct atomic_file *file)
{
    if (!file)
        return;

    WITH_RIGHTS(RIGHTS_INVOKER);
    if (file->temporary_name)
        unlinkat(file->path->directory, file->temporary_name, 0);
    fd_cleanup(&file->fd);
    free(file->temporary_name);
    held_path_free(file->path);
    free(file);
}
