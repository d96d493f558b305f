#include "sys/proc_stats.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/mounts.h"
#include "sys/processes.h"

#define KERNEL_THREAD 0x200000
#define HEX "0123456789abcdef"

int64_t proc_uptime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return file_time(now);
}

static void read_details(uint32_t pid, struct thread_report *report)
{
    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "schedstat", &text);
    report->tallies[TALLY_WAITED] = process_figure(buf_text(&text), " ");
    process_read((pid_t)pid, "io", &text);
    process_read((pid_t)pid, "status", &text);
    const char *all = buf_text(&text);
    report->tallies[TALLY_READ] = process_figure(all, "\nread_bytes:");
    report->tallies[TALLY_WRITTEN] = process_figure(all, "\nwrite_bytes:");
    report->tallies[TALLY_OFFERED] = process_figure(all, "\nwchar:");
    report->tallies[TALLY_SWITCHES] = process_figure(all, "\nvoluntary_ctxt_switches:") +
                                      process_figure(all, "\nnonvoluntary_ctxt_switches:");
    report->fd_room = (uint32_t)process_figure(all, "\nFDSize:");
}

/* The name may hold anything, so the fields are counted from its last parenthesis. They are numbered as in
 * proc(5). */
bool proc_read_process(uint32_t pid, bool in_full, struct thread_report *report)
{
    AUTO(buf) struct buf text = {0};
    uint64_t fields[42] = {0}, tick = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
    process_read((pid_t)pid, "stat", &text);
    char *name = strchr(buf_text(&text), '('), *at = strrchr(text.data, ')');
    if (!name || !at || strlen(at) < 4 || at[2] == 'Z')
        return false;
    *at = '\0';
    at += 3;
    for (size_t i = 4; i < LENGTH(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    *report = (struct thread_report){.started = fields[22] * tick,
                                     .pid = pid,
                                     .ppid = (uint32_t)fields[4],
                                     .resident = (uint32_t)fields[24],
                                     .kernel = (fields[9] & KERNEL_THREAD) != 0,
                                     .niced = (int64_t)fields[19] > 0 || fields[41] == SCHED_IDLE};
    snprintf(report->name, sizeof(report->name), "%s", name + 1);
    report->tallies[TALLY_CPU] = (fields[14] + fields[15]) * tick;
    report->tallies[TALLY_MINOR] = fields[10];
    report->tallies[TALLY_FAULTS] = fields[12];
    report->children_cpu = (fields[16] + fields[17]) * tick;
    if (in_full)
        read_details(pid, report);
    return true;
}

/* A part reads NAME.service or NAME.scope for a unit, ...ID... for a container, and ...podUID... for a pod.
 */
static void read_parts(struct placement *place)
{
    AUTO_FREE char *copy = xstrdup(place->cgroup);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        const char *pod = starts_with(part, "pod") ? part : strstr(part, "-pod"), *id = strrchr(part, '-');
        id = id ? id + 1 : part;
        pod = pod ? pod + strlen(*pod == '-' ? "-pod" : "pod") : "";
        if (strspn(id, HEX) == 64)
            replace_string(&place->container, xmemdup(id, 12));
        if (strspn(pod, HEX "_-") >= 32)
            replace_string(&place->pod, xmemdup(pod, strspn(pod, HEX "_-")));
        if (ends_with(part, ".service") || ends_with(part, ".scope"))
            replace_string(&place->unit, xstrdup(part));
    }
    for (char *at = place->pod; at && (at = strchr(at, '_'));)
        *at = '-';
}

/* The nearest cgroup of version 2 at or above this one that has the CPU controller. */
static char *with_cpu_controller(const char *cgroup)
{
    static char *root;
    AUTO(mounts) mounts all = {0};
    char *path = xstrdup(cgroup);
    if (!root && mounts_read(&all) == 0)
        vec_each(mount, &all)
            root = root ?: streq(mount->type, "cgroup2") ? xstrdup(mount->point) : NULL;
    for (root = root ?: ""; strlen(path) > 1; replace_string(&path, path_dirname(path))) {
        AUTO_FREE char *weight = xprintf("%s%s/cpu.weight", root, path);
        if (access(weight, F_OK) == 0)
            break;
    }
    return path;
}

/* In the root cgroup the scheduler may group by session. It takes over `cgroup`. */
static char *scheduling_group(uint32_t pid, char *cgroup)
{
    AUTO(buf) struct buf text = {0};
    if (streq(cgroup, "/") && file_read("/proc/sys/kernel/sched_autogroup_enabled", KIB, &text) == 0 &&
        *buf_text(&text) == '1')
        process_read((pid_t)pid, "autogroup", &text);
    const char *name = strstr(buf_text(&text), "/autogroup-");
    if (name)
        replace_string(&cgroup, xmemdup(name, strcspn(name, " ")));
    return cgroup;
}

void proc_read_placement(uint32_t pid, const char *fallback, struct placement *place)
{
    AUTO(buf) struct buf text = {0};
    buf_char(&text, '\n');
    process_read((pid_t)pid, "cgroup", &text);
    const char *old = strstr(buf_text(&text), ":cpu:/") ?: strstr(text.data, ":cpu,cpuacct:/"),
               *line = strstr(text.data, "\n0::/");
    if (old && strchr(old, '/')[1] != '\n')
        line = old;
    const char *path = line ? strchr(line, '/') : fallback ?: "/";
    place->cgroup = xmemdup(path, strcspn(path, "\n"));
    if (line || old)
        place->scheduled = scheduling_group(pid, !old ? with_cpu_controller(place->cgroup)
                                                      : xstrdup(line == old ? place->cgroup : "/"));
    read_parts(place);
}

void placement_cleanup(struct placement *place)
{
    free(place->cgroup);
    free(place->unit);
    free(place->container);
    free(place->pod);
    free(place->scheduled);
}

/* From Linux 6.2 the directory's size is the count. */
uint64_t proc_count_fds(uint32_t pid)
{
    AUTO_FREE char *directory = xprintf("/proc/%u/fd", pid);
    AUTO(pids) pids fds = {0};
    struct stat status;
    if (stat(directory, &status) == 0 && status.st_size)
        return (uint64_t)status.st_size;
    processes_list(directory, &fds);
    return fds.count;
}

uint64_t proc_fd_limit(uint32_t pid)
{
    AUTO(buf) struct buf text = {0};
    process_read((pid_t)pid, "limits", &text);
    return process_figure(buf_text(&text), "Max open files");
}

/* A line reads "1: FLOCK ADVISORY WRITE PID ...", and those who wait for it follow with an arrow after the
 * number. */
uint32_t proc_lock_holder(uint32_t pid)
{
    AUTO(buf) struct buf text = {0};
    uint64_t holder = 0;
    file_read("/proc/locks", MIB, &text);
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        uint64_t owner = process_figure(line, " WRITE ") ?: process_figure(line, " READ ");
        if (!strstr(line, "->"))
            holder = owner;
        else if (owner == pid)
            return holder <= INT32_MAX ? (uint32_t)holder : 0;
    }
    return 0;
}

static uint32_t owner_of_socket(uint64_t inode)
{
    AUTO_FREE char *wanted = xprintf("socket:[%" PRIu64 "]", inode);
    AUTO(pids) pids all = {0};
    processes_list("/proc", &all);
    vec_each(pid, &all) {
        AUTO_FREE char *directory = xprintf("/proc/%d/fd", *pid);
        AUTO(pids) pids fds = {0};
        processes_list(directory, &fds);
        /* A listener is among the first things that a server opens. */
        for (size_t i = 0; i < fds.count && i < 64; i++) {
            AUTO_FREE char *link = xprintf("%s/%d", directory, fds.at[i]);
            AUTO_FREE char *target = file_link_target(link);
            if (target && streq(target, wanted))
                return (uint32_t)*pid;
        }
    }
    return 0;
}

/* Listeners come first in these files, so the rest, which can be huge, is not read. */
uint32_t proc_slowest_listener(uint64_t *queued)
{
    static const char *const files[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    uint64_t inode = 0;
    *queued = 0;
    for (size_t i = 0; i < LENGTH(files); i++) {
        FILE *file = fopen(files[i], "re");
        char line[512];
        for (bool heading = true; file && fgets(line, sizeof(line), file); heading = false) {
            char *fields[10], *rest = NULL;
            for (size_t k = 0; k < LENGTH(fields); k++)
                fields[k] = strtok_r(k ? NULL : line, " ", &rest) ?: "";
            if (!heading && !streq(fields[3], "0A"))
                break;
            uint64_t waiting = strtoull((strchr(fields[4], ':') ?: ":") + 1, NULL, 16);
            if (waiting > *queued)
                *queued = waiting, inode = strtoull(fields[9], NULL, 10);
        }
        if (file)
            fclose(file);
    }
    return inode ? owner_of_socket(inode) : 0;
}

struct seen {
    struct thread_report totals;
    uint64_t counted_children; /* the time of those that were seen alive, and so has been reported */
    bool alive;
};

static void report_ended(struct map *previous,
                         void (*take)(void *context, const struct thread_report *report), void *context)
{
    for (size_t i = previous->entries.count; i--;) {
        struct seen *seen = previous->entries.at[i].value,
                    *parent = map_get(previous, KEY(seen->totals.ppid));
        struct thread_report last = seen->totals;
        if (seen->alive)
            continue;
        if (parent)
            parent->counted_children += last.tallies[TALLY_CPU] + last.children_cpu;
        memset(last.tallies, 0, sizeof(last.tallies));
        last.last = true;
        take(context, &last);
        free(map_remove(previous, KEY(last.pid)));
    }
}

void proc_sweep(struct map *previous, void (*take)(void *context, const struct thread_report *report),
                void *context)
{
    AUTO(pids) pids all = {0};
    VEC(struct thread_report) found = {0};
    bool first = !previous->entries.count;
    processes_list("/proc", &all);
    map_each(entry, previous)
        ((struct seen *)entry->value)->alive = false;
    vec_each(pid, &all) {
        struct seen *seen = map_get(previous, KEY(*pid));
        struct thread_report now;
        if (!proc_read_process((uint32_t)*pid, false, &now))
            continue;
        if (seen && seen->totals.started == now.started)
            seen->alive = true;
        if (!now.kernel && proc_read_process((uint32_t)*pid, true, &now))
            vec_push(&found, now);
    }
    report_ended(previous, take, context);
    vec_each(now, &found) {
        struct seen *seen = map_make(previous, KEY(now->pid), sizeof(*seen));
        struct thread_report change = *now;
        uint64_t children = now->children_cpu - MIN(now->children_cpu, seen->totals.children_cpu);
        for (size_t i = 0; i < TALLY_COUNT; i++)
            change.tallies[i] -= MIN(change.tallies[i], seen->totals.tallies[i]);
        change.tallies[TALLY_CPU] += children - MIN(children, seen->counted_children);
        *seen =
            (struct seen){.totals = *now,
                          .counted_children = seen->counted_children - MIN(children, seen->counted_children),
                          .alive = true};
        if (!first)
            take(context, &change);
    }
    free(found.at);
}
