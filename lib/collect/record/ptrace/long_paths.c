/* A long path is found as getcwd(3) once did: by going up, and looking each directory up in its parent. */
#include "collect/record/ptrace/long_paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"

/* The steps that may be taken above PATH_MAX. They reach at least as far as eBPF does. */
#define DEPTH_LIMIT 1024

static bool has_entry(int directory, const char *name, uint64_t device, uint64_t inode)
{
    struct stat status;

    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           file_device(status.st_dev) == device && status.st_ino == inode;
}

/* Appends a slash and the name that `child` has in `parent`. */
static bool append_name(int parent, const struct stat *child, struct buf *path)
{
    struct dirent **entries;
    bool found = false;
    int count = scandirat(parent, ".", &entries, NULL, NULL);
    if (count < 0)
        return false;

    for (int i = 0; i < count; i++) {
        if (!found && has_entry(parent, entries[i]->d_name, file_device(child->st_dev), child->st_ino)) {
            buf_printf(path, "/%s", entries[i]->d_name);
            found = true;
        }
        free(entries[i]);
    }
    free(entries);
    return found;
}

static bool append_directory(int directory, int depth, struct buf *path)
{
    AUTO_FREE char *known = directory < 0 ? NULL : fd_path(directory);
    if (known) {
        buf_puts(path, known);
        return true;
    }

    struct stat status;
    if (errno != ENAMETOOLONG || depth == DEPTH_LIMIT || fstat(directory, &status) < 0)
        return false;

    AUTO_CLOSE int parent = openat(directory, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return append_directory(parent, depth + 1, path) && append_name(parent, &status, path);
}

bool long_path_of_directory(int from, const char *link, struct buf *path)
{
    AUTO_CLOSE int directory = openat(from, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return append_directory(directory, 0, path);
}

char *long_path_of_file(int from, const char *link, const char *text, uint64_t device, uint64_t inode)
{
    AUTO(buf) struct buf path = {0};
    AUTO_CLOSE int base = openat(from, link, O_PATH | O_DIRECTORY | O_CLOEXEC);

    text += strspn(text, "/");
    const char *name = path_basename(text);
    AUTO_FREE char *above = xprintf("%.*s.", (int)(name - text), text);
    AUTO_CLOSE int directory = openat(base, above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!has_entry(directory, name, device, inode) || !append_directory(directory, 0, &path))
        return NULL;

    buf_printf(&path, "/%s", name);
    return buf_take(&path);
}
