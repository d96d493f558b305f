/* Files are told apart by the targets of the links alone, because a stat(2) could hang on a dead mount. */
#include "sys/open_files.h"

#include "base/file.h"
#include "sys/processes.h"

void open_files_add(struct open_files *files, pid_t pid)
{
    AUTO_FREE char *directory = xprintf("/proc/%d/fd", pid);
    AUTO(pids) pids fds = {0};
    if (!set_add(&files->added, KEY(pid)))
        return;

    processes_list(directory, &fds);
    vec_each(fd, &fds) {
        AUTO_FREE char *name = xprintf("fd/%d", *fd);
        AUTO_FREE char *target = process_link(pid, name);
        if (!target)
            continue;

        openers *list = map_make(&files->by_target, bytes_of(target), sizeof(*list));
        vec_push(list, (struct opener){.pid = pid, .fd = *fd});
    }
}

const openers *open_files_find(const struct open_files *files, const char *target)
{
    static const openers none;
    return map_get(&files->by_target, bytes_of(target)) ?: &none;
}

static void free_openers(void *list)
{
    free(((openers *)list)->at);
    free(list);
}

void open_files_cleanup(struct open_files *files)
{
    map_clear(&files->by_target, free_openers);
    set_cleanup(&files->added);
}

/* The permissions of the link itself give the descriptor's access mode. */
bool opener_has_access(const struct opener *opener, bool writing)
{
    AUTO_FREE char *path = xprintf("/proc/%d/fd/%d", opener->pid, opener->fd);
    struct stat status;

    return lstat(path, &status) == 0 && status.st_mode & (writing ? S_IWUSR : S_IRUSR);
}

void opener_read_info(const struct opener *opener, struct buf *out)
{
    AUTO_FREE char *name = xprintf("fdinfo/%d", opener->fd);
    process_read(opener->pid, name, out);
}
