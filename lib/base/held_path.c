/* An output path whose directory is held open with O_PATH. */
#include "base/held_path.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"

#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

struct held_path *held_path_open(const char *path)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    AUTO_FREE char *parent = path_dirname(path);
    int directory = open(parent, DIRECTORY_FLAGS);
    if (directory < 0)
        return NULL;

    struct held_path *held = NEW(struct held_path);
    held->directory = directory;
    held->name = xstrdup(path_basename(path));
    held->given = xstrdup(path);
    held->parent = file_resolve(parent);
    return held;
}

int held_path_revive(struct held_path *held)
{
    WITH_RIGHTS(RIGHTS_INVOKER);
    struct stat status;
    if (fstat(held->directory, &status) == 0 && status.st_nlink > 0)
        return 0;

    AUTO_CLOSE int directory = open("/", DIRECTORY_FLAGS);
    struct bytes component;
    for (const char *rest = held->parent; path_next(&rest, &component);) {
        AUTO_FREE char *name = xmemdup(component.data, component.size);
        mkdirat(directory, name, 0777);
        int child = openat(directory, name, DIRECTORY_FLAGS | O_NOFOLLOW);
        if (child < 0) {
            /* We stop above the output's directory. A file of the same name here must not be replaced. */
            if (fstatat(directory, held->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
                errno = ENOENT;
                return -1;
            }
            break;
        }

        fd_cleanup(&directory);
        directory = child;
    }

    fd_cleanup(&held->directory);
    held->directory = fd_take(&directory);
    return 0;
}

bool held_path_is(const struct held_path *held, int fd)
{
    AUTO_CLOSE int named = openat(held->directory, held->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd_same_file(named, fd);
}

char *held_path_locate(const struct held_path *held)
{
    AUTO_FREE char *directory = fd_path(held->directory);
    return path_absolute(directory ?: held->parent, held->name);
}

void held_path_free(struct held_path *held)
{
    if (!held)
        return;
    fd_cleanup(&held->directory);
    free(held->name);
    free(held->given);
    free(held->parent);
    free(held);
}
