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

#define FATAL_PREFIX CGROUP_PREFIX "limits-"

/* `controller` is "" for version 2. Its line reads ID:CONTROLLER:PATH. */
static char *find_directory(pid_t pid, const char *controller)
{
    AUTO_FREE char *file = pid ? xprintf("/proc/%d/cgroup", pid) : xstrdup("/proc/self/cgroup");
    AUTO_FREE char *label = *controller ? xprintf(":%s:", controller) : xstrdup("\n0::");
    AUTO(buf) struct buf text = {0};
    AUTO(mounts) mounts all = {0};
    buf_char(&text, '\n');
    if (file_read(file, MIB, &text) < 0 || mounts_read(&all) < 0)
        return NULL;
    char *own = strstr(buf_text(&text), label);
    if (own) {
        own += strlen(label);
        own[strcspn(own, "\n")] = '\0';
        vec_each(mount, &all)
            if (streq(mount->type, *controller ? "cgroup" : "cgroup2") &&
                ends_with(mount->point, controller) && path_below(own, mount->root))
                return xprintf("%s%s", mount->point, path_below(own, mount->root));
    }
    error_set(0, "cgroup v2 is not mounted");
    return NULL;
}

char *cgroup_of(pid_t pid)
{
    return find_directory(pid, "");
}

char *cgroup_of_version_1(const char *controller)
{
    return find_directory(0, controller);
}

char *cgroup_of_controller(pid_t pid, const char *controller)
{
    return find_directory(pid, controller) ?: (streq(controller, "cpu") ? find_directory(pid, "cpu,cpuacct") : NULL) ?: cgroup_of(pid);
}

/* Calls `visit` on each cgroup directly below `path`. */
static void each_child(const char *path, void (*visit)(const char *child, void *context), void *context)
{
    DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        AUTO_FREE char *child = xprintf("%s/%s", path, entry->d_name);
        visit(child, context);
    }
    if (directory)
        closedir(directory);
}

static void add_members(const char *path, void *members)
{
    AUTO_FREE char *file = xprintf("%s/cgroup.procs", path);
    AUTO(buf) struct buf text = {0};
    file_read(file, 64 * MIB, &text);
    for (char *at = buf_text(&text), *end; *at; at = end + (*end != '\0')) {
        pid_t pid = (pid_t)strtol(at, &end, 10);
        if (pid > 0)
            vec_push((pids *)members, pid);
    }
    each_child(path, add_members, members);
}

static int move_to(const char *path, pid_t pid)
{
    AUTO_FREE char *file = xprintf("%s/cgroup.procs", path);
    AUTO_FREE char *number = xprintf("%d", pid);
    return file_put(file, number);
}

static void remove_tree(const char *path, void *unused)
{
    each_child(path, remove_tree, NULL);
    rmdir(path);
}

static int put(const char *directory, const char *name, const char *value)
{
    AUTO_FREE char *file = xprintf("%s/%s", directory, name);
    return file_put(file, value);
}

static void dissolve(const char *path, bool fatal)
{
    AUTO_FREE char *parent = path_dirname(path);
    /* Survivors may be forking, and a process that is exiting cannot be moved, so this can take a few rounds.
     */
    for (unsigned round = 0; round < 400 && rmdir(path) < 0 && errno == EBUSY; round++) {
        AUTO(pids) pids members = {0};
        if (fatal && put(path, "cgroup.kill", "1") < 0)
            put(path, "pids.max", "0");
        usleep(round * 50);
        add_members(path, &members);
        vec_each(pid, &members)
            fatal ? kill(*pid, SIGKILL) : move_to(parent, *pid);
        each_child(path, remove_tree, NULL);
    }
}

static bool is_fatal(const char *path)
{
    return starts_with(path_basename(path), FATAL_PREFIX);
}

/* A live run holds a lock on its cgroup; a pid could be reused, or be from another namespace. */
static void dissolve_if_abandoned(const char *path, void *unused)
{
    if (!starts_with(path_basename(path), CGROUP_PREFIX))
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        dissolve(path, is_fatal(path));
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

struct cgroup *cgroup_create_in(const char *parent, bool fatal)
{
    /* Keeps another run from clearing our cgroup between its creation and its lock. Anyone can hold this
     * lock, so it is not waited for long. */
    AUTO_CLOSE int lock = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int tries = 0;
    while (flock(lock, LOCK_EX | LOCK_NB) < 0 && ++tries < 200)
        usleep(1000);
    if (tries < 200)
        each_child(parent, dissolve_if_abandoned, NULL);
    AUTO_FREE char *path = xprintf("%s/%s%d-XXXXXX", parent, fatal ? FATAL_PREFIX : CGROUP_PREFIX, getpid());
    if (!mkdtemp(path) || chmod(path, 0755) < 0) {
        error_set(errno, "cannot make a cgroup in %s", parent);
        return NULL;
    }
    struct cgroup *cgroup = NEW(struct cgroup);
    *cgroup = (struct cgroup){
        .path = xstrdup(path), .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .ours = true};
    flock(cgroup->fd, LOCK_EX | LOCK_NB);
    return cgroup;
}

struct cgroup *cgroup_create(void)
{
    AUTO_FREE char *own = cgroup_of(0);
    return own ? cgroup_create_in(own, false) : NULL;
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
    return put(cgroup->path, "cgroup.kill", "1");
}

void cgroup_destroy(const struct cgroup *cgroup)
{
    dissolve(cgroup->path, true);
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen)
{
    return put(cgroup->path, "cgroup.freeze", frozen ? "1" : "0");
}

void cgroup_free(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    if (cgroup->ours)
        dissolve(cgroup->path, is_fatal(cgroup->path));
    close(cgroup->fd);
    free(cgroup->path);
    free(cgroup);
}
