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

static const char *const controllers[CONTROLLER_COUNT] = {"memory", "pids"};

struct cgroup_limits {
    struct resource_limits limits;
    struct cgroup *groups[CONTROLLER_COUNT]; /* the same one twice for version 2 */
    int doors[CONTROLLER_COUNT];             /* their cgroup.procs, opened while we still may */
};

static int put(const struct cgroup *group, const char *name, int64_t value)
{
    AUTO_FREE char *path = xprintf("%s/%s", group->path, name);
    AUTO_FREE char *text = xprintf("%" PRId64, value);
    return file_put(path, text);
}

static bool hands_down(const char *directory, const char *controller)
{
    AUTO_FREE char *path = xprintf("%s/cgroup.subtree_control", directory);
    AUTO(buf) struct buf enabled = {0};
    return file_read(path, KIB, &enabled) == 0 && strstr(buf_text(&enabled), controller);
}

/* In version 2 a cgroup with processes in it cannot have limited children, so ours may have to be its
 * sibling. */
static char *find_parent(struct resource_limits limits)
{
    for (char *directory = cgroup_of(0); directory; replace_string(&directory, path_dirname(directory))) {
        AUTO_FREE char *control = xprintf("%s/cgroup.subtree_control", directory);
        AUTO_FREE char *type = xprintf("%s/cgroup.type", directory);
        bool top = access(type, F_OK) < 0;
        for (size_t i = 0; top && i < CONTROLLER_COUNT; i++)
            if (!hands_down(directory, controllers[i]))
                file_put(control, i == MEMORY ? "+memory" : "+pids");
        if ((!limits.memory || hands_down(directory, "memory")) &&
            (!limits.processes || hands_down(directory, "pids")))
            return directory;
        if (top) {
            free(directory);
            break;
        }
    }
    return NULL;
}

static void make_groups(struct cgroup_limits *cgroups)
{
    const int64_t wanted[] = {cgroups->limits.memory, cgroups->limits.processes};
    bool split = false;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_FREE char *own = wanted[i] ? cgroup_of_version_1(controllers[i]) : NULL;
        split |= own != NULL;
        cgroups->groups[i] = own ? cgroup_create_in(own, true) : NULL;
    }
    AUTO_FREE char *parent =
        split || !(wanted[MEMORY] || wanted[PROCESSES]) ? NULL : find_parent(cgroups->limits);
    if (parent)
        cgroups->groups[MEMORY] = cgroups->groups[PROCESSES] = cgroup_create_in(parent, true);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_FREE char *door =
            cgroups->groups[i] ? xprintf("%s/cgroup.procs", cgroups->groups[i]->path) : NULL;
        cgroups->doors[i] = door ? open(door, O_WRONLY | O_CLOEXEC) : -1;
    }
}

static bool limit_memory(const struct cgroup *group, int64_t bytes)
{
    if (!group || (put(group, "memory.max", bytes) < 0 && put(group, "memory.limit_in_bytes", bytes) < 0))
        return false;
    /* Where there is no swap, neither file exists. */
    if (put(group, "memory.swap.max", 0) < 0)
        put(group, "memory.memsw.limit_in_bytes", bytes);
    return true;
}

struct cgroup_limits *cgroup_limits_new(struct resource_limits limits, bool own_users)
{
    AUTO(cgroup_limits) struct cgroup_limits *cgroups = NEW(struct cgroup_limits);
    *cgroups = (struct cgroup_limits){.limits = limits, .doors = {-1, -1}};
    make_groups(cgroups);
    const struct cgroup *counting = cgroups->groups[PROCESSES];
    const char *missing = limits.memory && !limit_memory(cgroups->groups[MEMORY], limits.memory) ? "memory"
                          : limits.processes && (counting ? put(counting, "pids.max", limits.processes) < 0
                                                          : !own_users || getuid() == 0)
                              ? "processes"
                              : NULL;
    if (!missing)
        return TAKE(cgroups);
    error_set(0,
              "cannot limit %s: that needs a cgroup that this user may make; try it under sudo, or "
              "systemd-run --user --scope",
              missing);
    return NULL;
}

int cgroup_limits_enter(const struct cgroup_limits *cgroups)
{
    rlim_t processes = (rlim_t)cgroups->limits.processes;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (cgroups->groups[i] && fd_write(cgroups->doors[i], "0", 1) < 0)
            return fail_errno("cannot enter the cgroup %s", cgroups->groups[i]->path);
    if (processes && !cgroups->groups[PROCESSES] &&
        setrlimit(RLIMIT_NPROC, &(struct rlimit){processes, processes}) < 0 && errno != EPERM)
        return fail_errno("cannot limit processes");
    return 0;
}

static bool counts_some(const struct cgroup *group, const char *name, const char *label)
{
    AUTO_FREE char *path = group ? xprintf("%s/%s", group->path, name) : NULL;
    AUTO(buf) struct buf text = {0};
    return path && file_read(path, 4 * KIB, &text) == 0 && process_figure(buf_text(&text), label);
}

bool cgroup_limits_hit_memory(const struct cgroup_limits *cgroups)
{
    return counts_some(cgroups->groups[MEMORY], "memory.events", "oom_kill ") ||
           counts_some(cgroups->groups[MEMORY], "memory.oom_control", "oom_kill ");
}

bool cgroup_limits_hit_processes(const struct cgroup_limits *cgroups)
{
    return counts_some(cgroups->groups[PROCESSES], "pids.events", "max ");
}

void cgroup_limits_free(struct cgroup_limits *cgroups)
{
    if (!cgroups)
        return;
    if (cgroups->groups[MEMORY] == cgroups->groups[PROCESSES])
        cgroups->groups[MEMORY] = NULL;
    for (size_t i = CONTROLLER_COUNT; i--;) {
        fd_cleanup(&cgroups->doors[i]);
        cgroup_free(cgroups->groups[i]);
    }
    free(cgroups);
}
