/*
 * Works out what an open below /proc led to, in a log without -y. The importing host's /proc says nothing
 * about the logged processes, but most of its entries are plain files, and the log itself knows the
 * descriptors.
 */
#include "collect/record/strace/step.h"

#include <ctype.h>

#include "base/path.h"

/* Returns the path that was asked for, with the links of /dev and /etc that lead into /proc followed. */
static const char *requested_path(struct step *step)
{
    const struct operand *operand = &step->call.operands[0];
    if (!operand->text || strstr(operand->text, ".."))
        return "";
    if (operand->object.via_proc_fd)
        return operand->text;
    return tracker_resolve(step->tracker, &step->call, 0, PATH_FOLLOW).path;
}

/* Returns what follows the task's own directory of /proc in `path`, or NULL. */
static const char *below_own_directory(const struct task *task, const char *path)
{
    AUTO_FREE char *by_number = xprintf("/proc/%u", task->pid);
    const char *rest = path_below(path, "/proc/self") ?: path_below(path, "/proc/thread-self");

    return rest ?: path_below(path, by_number);
}

struct description *procfs_reopened(struct step *step)
{
    const char *text = step->call.operands[0].text ?: "";
    if (!starts_with(text, "/dev/") && !starts_with(text, "/proc/"))
        return NULL;

    const char *rest = below_own_directory(step->task, requested_path(step));
    if (!rest || !starts_with(rest, "/fd/") || !isdigit((uint8_t)rest[strlen("/fd/")]))
        return NULL;

    char *end;
    uint32_t fd = (uint32_t)strtoul(rest + strlen("/fd/"), &end, 10);
    const struct descriptor *known = *end ? NULL : fd_table_get(step->task->files, fd);
    return known && !known->description->object.path_unknown ? known->description : NULL;
}

/* A magic link leads out of /proc, to wherever the process had it point at that time. */
bool procfs_passes_magic_link(const char *path)
{
    for (struct bytes name; path_next(&path, &name);) {
        bool lists_links = bytes_equal(name, bytes_of("fd")) || bytes_equal(name, bytes_of("map_files"));
        if ((lists_links && *path) || bytes_equal(name, bytes_of("cwd")) ||
            bytes_equal(name, bytes_of("root")) || bytes_equal(name, bytes_of("exe")))
            return true;
    }
    return false;
}

bool procfs_is_own_program(const struct task *task, const char *path)
{
    const char *own = below_own_directory(task, path);
    return own && streq(own, "/exe");
}

char *procfs_opened_path(struct step *step)
{
    const struct task *task = step->task;
    const char *path = requested_path(step);
    const char *own = below_own_directory(task, path);

    /* A process's own program has been reported as read already, and cannot be opened for writing. */
    if (!path_below(path, "/proc") || (procfs_passes_magic_link(path) && !procfs_is_own_program(task, path)))
        return NULL;

    if (path_below(path, "/proc/thread-self"))
        return xprintf("/proc/%u/task/%u%s", task->pid, task->tid, own);
    return own ? xprintf("/proc/%u%s", task->pid, own) : xstrdup(path);
}
