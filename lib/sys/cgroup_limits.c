/*
 * Enforces the limits with the memory and pids controllers. In cgroup v1 each controller has a hierarchy of
 * its own and gets a cgroup of its own. In v2 one cgroup serves both.
 */
#include "sys/cgroup_limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/cgroup.h"

enum {
    MEMORY,
    PROCESSES,
    CONTROLLER_COUNT
};

static const char *const controllers[CONTROLLER_COUNT] = {[MEMORY] = "memory", [PROCESSES] = "pids"};

struct cgroup_limits {
    struct resource_limits limits;
    struct cgroup *groups[CONTROLLER_COUNT]; /* in v2 both point to the same cgroup */
    int procs_fds[CONTROLLER_COUNT];         /* their cgroup.procs, opened before we lose the right to */
};

static int write_setting(const struct cgroup *group, const char *name, int64_t value)
{
    AUTO_FREE char *path = xprintf("%s/%s", group->path, name);
    AUTO_FREE char *text = xprintf("%" PRId64, value);
    return file_put(path, text);
}

static bool delegates(const char *directory, const char *controller)
{
    AUTO_FREE char *path = xprintf("%s/cgroup.subtree_control", directory);
    AUTO(buf) struct buf enabled = {0};
    return file_read(path, KIB, &enabled) == 0 && strstr(buf_text(&enabled), controller);
}

static void enable_controllers(const char *directory)
{
    AUTO_FREE char *path = xprintf("%s/cgroup.subtree_control", directory);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_FREE char *request = xprintf("+%s", controllers[i]);
        if (!delegates(directory, controllers[i]))
            file_put(path, request);
    }
}

/* Only the root cgroup has no cgroup.type. */
static bool is_root_cgroup(const char *directory)
{
    AUTO_FREE char *type = xprintf("%s/cgroup.type", directory);
    return access(type, F_OK) < 0;
}

/* In v2 a cgroup with processes in it cannot give controllers to its children. So this looks for the nearest
 * cgroup at or above our own that does give them the needed ones. */
static char *find_v2_parent(struct resource_limits limits)
{
    AUTO_FREE char *directory = cgroup_of(0);
    while (directory) {
        bool is_root = is_root_cgroup(directory);
        if (is_root)
            enable_controllers(directory);

        if ((!limits.memory || delegates(directory, "memory")) &&
            (!limits.processes || delegates(directory, "pids")))
            return TAKE(directory);
        if (is_root)
            break;
        replace_string(&directory, path_dirname(directory));
    }
    return NULL;
}

/* A cgroup that cannot be created is left NULL. */
static void create_groups(struct cgroup_limits *cgroups)
{
    const int64_t wanted[] = {[MEMORY] = cgroups->limits.memory, [PROCESSES] = cgroups->limits.processes};
    bool has_v1 = false;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_FREE char *own = wanted[i] ? cgroup_of_self_v1(controllers[i]) : NULL;
        if (own) {
            has_v1 = true;
            cgroups->groups[i] = cgroup_create_in(own, CGROUP_LEFTOVERS_KILL);
        }
    }
    if (has_v1 || (!wanted[MEMORY] && !wanted[PROCESSES]))
        return;

    AUTO_FREE char *parent = find_v2_parent(cgroups->limits);
    if (parent) {
        cgroups->groups[MEMORY] = cgroup_create_in(parent, CGROUP_LEFTOVERS_KILL);
        cgroups->groups[PROCESSES] = cgroups->groups[MEMORY];
    }
}

static int open_procs(const struct cgroup *group)
{
    if (!group)
        return -1;
    AUTO_FREE char *path = xprintf("%s/cgroup.procs", group->path);
    return open(path, O_WRONLY | O_CLOEXEC);
}

/* Each setting is tried by its v2 name and then by its v1 name. */
static bool limit_memory(const struct cgroup *group, int64_t bytes)
{
    if (!group || (write_setting(group, "memory.max", bytes) < 0 &&
                   write_setting(group, "memory.limit_in_bytes", bytes) < 0))
        return false;

    /* Where there is no swap, neither file exists. */
    if (write_setting(group, "memory.swap.max", 0) < 0)
        write_setting(group, "memory.memsw.limit_in_bytes", bytes);
    return true;
}

static bool limit_processes(const struct cgroup *group, int64_t count, bool own_user_namespace)
{
    if (group)
        return write_setting(group, "pids.max", count) == 0;

    /* cgroup_limits_enter() will set RLIMIT_NPROC instead, which does not bind root. */
    return own_user_namespace && getuid() != 0;
}

struct cgroup_limits *cgroup_limits_new(struct resource_limits limits, bool own_user_namespace)
{
    AUTO(cgroup_limits) struct cgroup_limits *cgroups = NEW(struct cgroup_limits);
    cgroups->limits = limits;
    create_groups(cgroups);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        cgroups->procs_fds[i] = open_procs(cgroups->groups[i]);

    const char *unlimited;
    if (limits.memory && !limit_memory(cgroups->groups[MEMORY], limits.memory))
        unlimited = "memory";
    else if (limits.processes &&
             !limit_processes(cgroups->groups[PROCESSES], limits.processes, own_user_namespace))
        unlimited = "processes";
    else
        return TAKE(cgroups);

    error_set(0,
              "cannot limit %s: that needs a cgroup that this user may make; try it under sudo, or "
              "systemd-run --user --scope",
              unlimited);
    return NULL;
}

int cgroup_limits_enter(const struct cgroup_limits *cgroups)
{
    /* In cgroup.procs, 0 stands for the writer. */
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (cgroups->groups[i] && fd_write(cgroups->procs_fds[i], "0", 1) < 0)
            return fail_errno("cannot enter the cgroup %s", cgroups->groups[i]->path);

    rlim_t processes = (rlim_t)cgroups->limits.processes;
    if (!processes || cgroups->groups[PROCESSES])
        return 0;

    /* EPERM means that the hard limit is lower already. */
    if (setrlimit(RLIMIT_NPROC, &(struct rlimit){processes, processes}) < 0 && errno != EPERM)
        return fail_errno("cannot limit processes");
    return 0;
}

/* Whether the counter after `label` in one of the cgroup's files is above 0. `group` may be NULL. */
static bool has_events(const struct cgroup *group, const char *name, const char *label)
{
    if (!group)
        return false;

    AUTO_FREE char *path = xprintf("%s/%s", group->path, name);
    AUTO(buf) struct buf text = {0};
    return file_read(path, 4 * KIB, &text) == 0 && process_figure(buf_text(&text), label) > 0;
}

bool cgroup_limits_hit_memory(const struct cgroup_limits *cgroups)
{
    return has_events(cgroups->groups[MEMORY], "memory.events", "oom_kill ") ||
           has_events(cgroups->groups[MEMORY], "memory.oom_control", "oom_kill ");
}

bool cgroup_limits_hit_processes(const struct cgroup_limits *cgroups)
{
    return has_events(cgroups->groups[PROCESSES], "pids.events", "max ");
}

void cgroup_limits_free(struct cgroup_limits *cgroups)
{
    if (!cgroups)
        return;

    if (cgroups->groups[MEMORY] == cgroups->groups[PROCESSES])
        cgroups->groups[MEMORY] = NULL;
    for (size_t i = CONTROLLER_COUNT; i--;) {
        fd_cleanup(&cgroups->procs_fds[i]);
        cgroup_free(cgroups->groups[i]);
    }
    free(cgroups);
}
