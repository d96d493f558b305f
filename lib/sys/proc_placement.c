/* Works out from /proc/PID/cgroup which unit, container, pod and scheduling group a process belongs to. */
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/mounts.h"
#include "sys/proc_stats.h"
#include "sys/processes.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
/* Container engines show this much of an id. */
#define SHORT_CONTAINER_ID_LENGTH 12
#define POD_UID_MIN_LENGTH 32

/* A container's cgroup is named ID or PREFIX-ID, with any suffix. */
static void parse_container(const char *name, struct placement *placement)
{
    const char *dash = strrchr(name, '-');
    const char *id = dash ? dash + 1 : name;
    if (strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH)
        replace_string(&placement->container, xmemdup(id, SHORT_CONTAINER_ID_LENGTH));
}

/* A pod's cgroup is named podUID or PREFIX-podUID. Under systemd the UID has underscores for its dashes. */
static void parse_pod(const char *name, struct placement *placement)
{
    const char *marker = starts_with(name, "pod") ? "pod" : "-pod";
    const char *found = strstr(name, marker);
    if (!found)
        return;

    const char *uid = found + strlen(marker);
    size_t length = strspn(uid, HEX_DIGITS "_-");
    if (length < POD_UID_MIN_LENGTH)
        return;

    replace_string(&placement->pod, xmemdup(uid, length));
    for (char *at = placement->pod; *at; at++)
        if (*at == '_')
            *at = '-';
}

/* If several components of the path match, the innermost one is kept. */
static void parse_cgroup_path(struct placement *placement)
{
    AUTO_FREE char *copy = xstrdup(placement->cgroup);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        parse_container(name, placement);
        parse_pod(name, placement);
        if (ends_with(name, ".service") || ends_with(name, ".scope"))
            replace_string(&placement->unit, xstrdup(name));
    }
}

/* Returns "" if cgroup v2 is not mounted. */
static char *find_v2_mount_point(void)
{
    AUTO(mounts) mounts all = {0};
    mounts_read(&all);
    vec_each(mount, &all)
        if (streq(mount->type, "cgroup2"))
            return xstrdup(mount->point);
    return xstrdup("");
}

/* The nearest v2 cgroup at or above this one that has the CPU controller. */
static char *nearest_with_cpu_controller(const char *cgroup)
{
    static char *mount_point;
    if (!mount_point)
        mount_point = find_v2_mount_point();

    char *path = xstrdup(cgroup);
    while (strlen(path) > 1) {
        AUTO_FREE char *weight = xprintf("%s%s/cpu.weight", mount_point, path);
        if (access(weight, F_OK) == 0)
            break;
        replace_string(&path, path_dirname(path));
    }
    return path;
}

/* The process's autogroup, or NULL if the scheduler does not group by session. */
static char *find_autogroup(uint32_t pid)
{
    AUTO(buf) struct buf enabled = {0};
    if (file_read("/proc/sys/kernel/sched_autogroup_enabled", KIB, &enabled) < 0 ||
        *buf_text(&enabled) != '1')
        return NULL;

    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "autogroup", &text);
    const char *name = strstr(buf_text(&text), "/autogroup-");
    return name ? xmemdup(name, strcspn(name, " ")) : NULL;
}

/* Autogroups apply only to processes in the CPU controller's root cgroup. */
static char *scheduling_group(uint32_t pid, const char *v1_cpu_cgroup, const char *v2_cgroup)
{
    AUTO_FREE char *cgroup = v1_cpu_cgroup ? xstrdup(v1_cpu_cgroup) : nearest_with_cpu_controller(v2_cgroup);
    char *autogroup = streq(cgroup, "/") ? find_autogroup(pid) : NULL;
    return autogroup ?: TAKE(cgroup);
}

/*
 * The path in the line of /proc/PID/cgroup that holds `label`, or NULL. The label ends with the path's slash.
 */
static char *path_in_line(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    if (!found)
        return NULL;
    const char *path = strchr(found, '/');
    return xmemdup(path, strcspn(path, "\n"));
}

void proc_read_placement(uint32_t pid, const char *fallback, struct placement *placement)
{
    AUTO(buf) struct buf text = {0};
    buf_char(&text, '\n');
    process_read((pid_t)pid, "cgroup", &text);
    const char *lines = buf_text(&text);
    AUTO_FREE char *v1_cpu = path_in_line(lines, ":cpu:/") ?: path_in_line(lines, ":cpu,cpuacct:/");
    AUTO_FREE char *v2 = path_in_line(lines, "\n0::/");

    /* The v1 path is preferred, unless it is the root and so says nothing. */
    const char *path = v1_cpu && !streq(v1_cpu, "/") ? v1_cpu : v2;
    if (!path)
        path = fallback ?: "/";
    placement->cgroup = xmemdup(path, strcspn(path, "\n"));

    if (v1_cpu || v2)
        placement->scheduled = scheduling_group(pid, v1_cpu, v2);
    parse_cgroup_path(placement);
}

void placement_cleanup(struct placement *placement)
{
    free(placement->cgroup);
    free(placement->unit);
    free(placement->container);
    free(placement->pod);
    free(placement->scheduled);
}
