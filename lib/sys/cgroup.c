/*
 * Our cgroups are named kernelsight-PID-XXXXXX. A run that is killed cannot remove its own, so each run
 * removes the abandoned ones next to the one that it creates. A live run holds flock() on its cgroup's
 * directory, which is how the two are told apart. The pid in the name would not do: it may have been reused,
 * or be from another pid namespace.
 */
#include "sys/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/mounts.h"

/* The name records CGROUP_LEFTOVERS_KILL, so that a later run that removes the cgroup knows of it. */
#define KILLING_PREFIX CGROUP_PREFIX "limits-"
/* With these, removal is tried for about four seconds. */
#define REMOVE_ATTEMPTS 400
#define REMOVE_BACKOFF_MICROSECONDS 50
#define LOCK_ATTEMPTS 200
#define LOCK_RETRY_MICROSECONDS 1000

/* Finds the directory of a process's cgroup in the v1 hierarchy of `controller`, or for NULL in v2. */
static char *find_directory(pid_t pid, const char *controller)
{
    AUTO_FREE char *file = pid ? xprintf("/proc/%d/cgroup", pid) : xstrdup("/proc/self/cgroup");
    AUTO(buf) struct buf text = {0};
    AUTO(mounts) mounts all = {0};
    buf_char(&text, '\n');
    if (file_read(file, MIB, &text) < 0 || mounts_read(&all) < 0)
        return NULL;

    /* A line reads ID:CONTROLLER:PATH for v1, and 0::PATH for v2. */
    AUTO_FREE char *label = controller ? xprintf(":%s:", controller) : xstrdup("\n0::");
    char *line = strstr(buf_text(&text), label);
    if (line) {
        char *path = line + strlen(label);
        path[strcspn(path, "\n")] = '\0';

        vec_each(mount, &all) {
            bool is_hierarchy = controller
                                    ? streq(mount->type, "cgroup") && ends_with(mount->point, controller)
                                    : streq(mount->type, "cgroup2");
            if (is_hierarchy && path_below(path, mount->root))
                return xprintf("%s%s", mount->point, path_below(path, mount->root));
        }
    }
    error_set(0, "cgroup v2 is not mounted");
    return NULL;
}

char *cgroup_of(pid_t pid)
{
    return find_directory(pid, NULL);
}

char *cgroup_of_self_v1(const char *controller)
{
    return find_directory(0, controller);
}

char *cgroup_of_controller(pid_t pid, const char *controller)
{
    char *directory = find_directory(pid, controller);
    if (!directory && streq(controller, "cpu"))
        directory = find_directory(pid, "cpu,cpuacct");
    return directory ?: cgroup_of(pid);
}

/* Calls `visit` on each cgroup directly below `path`. */
static void for_each_child(const char *path, void (*visit)(const char *child, void *context), void *context)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;

    for (struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        AUTO_FREE char *child = xprintf("%s/%s", path, entry->d_name);
        visit(child, context);
    }
    closedir(directory);
}

static void add_members(const char *path, void *members)
{
    AUTO_FREE char *file = xprintf("%s/cgroup.procs", path);
    AUTO(buf) struct buf text = {0};
    file_read(file, 64 * MIB, &text);

    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            vec_push((pids *)members, pid);
    }
    for_each_child(path, add_members, members);
}

static int write_setting(const char *directory, const char *name, const char *value)
{
    AUTO_FREE char *file = xprintf("%s/%s", directory, name);
    return file_put(file, value);
}

static int move_to(const char *path, pid_t pid)
{
    AUTO_FREE char *number = xprintf("%d", pid);
    return write_setting(path, "cgroup.procs", number);
}

static void remove_empty_tree(const char *path, void *unused)
{
    for_each_child(path, remove_empty_tree, NULL);
    rmdir(path);
}

/* Leftover processes may be forking, and one that is exiting cannot be moved, so this can take a few
 * attempts. */
static void destroy(const char *path, enum cgroup_leftovers leftovers)
{
    AUTO_FREE char *parent = path_dirname(path);
    for (unsigned attempt = 0; attempt < REMOVE_ATTEMPTS; attempt++) {
        if (rmdir(path) == 0 || errno != EBUSY)
            return;

        /* Where there is no cgroup.kill, as in v1, at least stop the members from forking. */
        if (leftovers == CGROUP_LEFTOVERS_KILL && write_setting(path, "cgroup.kill", "1") < 0)
            write_setting(path, "pids.max", "0");
        usleep(attempt * REMOVE_BACKOFF_MICROSECONDS);

        AUTO(pids) pids members = {0};
        add_members(path, &members);
        vec_each(pid, &members) {
            if (leftovers == CGROUP_LEFTOVERS_KILL)
                kill(*pid, SIGKILL);
            else
                move_to(parent, *pid);
        }
        for_each_child(path, remove_empty_tree, NULL);
    }
}

static enum cgroup_leftovers leftovers_by_name(const char *path)
{
    return starts_with(path_basename(path), KILLING_PREFIX) ? CGROUP_LEFTOVERS_KILL
                                                            : CGROUP_LEFTOVERS_MOVE_TO_PARENT;
}

static void destroy_if_abandoned(const char *path, void *unused)
{
    if (!starts_with(path_basename(path), CGROUP_PREFIX))
        return;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        destroy(path, leftovers_by_name(path));
}

struct cgroup *cgroup_open(const char *path)
{
    struct statfs system;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC) {
        error_set(fd < 0 ? errno : 0, "%s is not a directory of cgroup v2 (see: findmnt -t cgroup2)", path);
        return NULL;
    }

    struct cgroup *cgroup = NEW(struct cgroup);
    *cgroup = (struct cgroup){.path = xstrdup(path), .fd = fd_take(&fd)};
    return cgroup;
}

int cgroup_watch(const struct cgroup *cgroup)
{
    AUTO_CLOSE int events = openat(cgroup->fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
    char first;

    /* poll() reports the changes since the last read, and a file that was never read counts as changed. */
    if (events < 0 || read(events, &first, 1) < 0)
        return fail_errno("cannot watch %s", cgroup->path);
    return fd_take(&events);
}

/* Anyone can hold this lock, so it is not waited for long. */
static bool lock_briefly(int fd)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            return true;
        usleep(LOCK_RETRY_MICROSECONDS);
    }
    return false;
}

struct cgroup *cgroup_create_in(const char *parent, enum cgroup_leftovers leftovers)
{
    /*
     * The lock on the parent keeps another run from taking our cgroup for abandoned before we have locked it.
     */
    AUTO_CLOSE int parent_fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_briefly(parent_fd))
        for_each_child(parent, destroy_if_abandoned, NULL);

    const char *prefix = leftovers == CGROUP_LEFTOVERS_KILL ? KILLING_PREFIX : CGROUP_PREFIX;
    AUTO_FREE char *path = xprintf("%s/%s%d-XXXXXX", parent, prefix, getpid());
    if (!mkdtemp(path) || chmod(path, 0755) < 0) {
        error_set(errno, "cannot make a cgroup in %s", parent);
        return NULL;
    }

    struct cgroup *cgroup = NEW(struct cgroup);
    *cgroup = (struct cgroup){
        .path = xstrdup(path),
        .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        .created = true,
    };
    flock(cgroup->fd, LOCK_EX | LOCK_NB);
    return cgroup;
}

struct cgroup *cgroup_create(void)
{
    AUTO_FREE char *own = cgroup_of(0);
    return own ? cgroup_create_in(own, CGROUP_LEFTOVERS_MOVE_TO_PARENT) : NULL;
}

void cgroup_members(const struct cgroup *cgroup, pids *members)
{
    add_members(cgroup->path, members);
}

int cgroup_add(const struct cgroup *cgroup, pid_t pid)
{
    return move_to(cgroup->path, pid);
}

int cgroup_kill(const struct cgroup *cgroup)
{
    return write_setting(cgroup->path, "cgroup.kill", "1");
}

void cgroup_destroy(const struct cgroup *cgroup)
{
    destroy(cgroup->path, CGROUP_LEFTOVERS_KILL);
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen)
{
    return write_setting(cgroup->path, "cgroup.freeze", frozen ? "1" : "0");
}

void cgroup_free(struct cgroup *cgroup)
{
    if (!cgroup)
        return;

    if (cgroup->created)
        destroy(cgroup->path, leftovers_by_name(cgroup->path));
    close(cgroup->fd);
    free(cgroup->path);
    free(cgroup);
}
