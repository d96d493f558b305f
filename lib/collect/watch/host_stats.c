#include "collect/watch/gauges.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/processes.h"

#define MICROSECOND 1000
#define SECTOR 512

struct counter {
    uint64_t value, round;
};

/* A file that cannot be read is empty. It gets a newline in front, so that each label can begin with one. */
static char *load(struct gauges *gauges, const char *directory, const char *name)
{
    AUTO_FREE char *path = xprintf("%s/%s", directory, name);
    gauges->text.size = 0;
    buf_char(&gauges->text, '\n');
    file_read(path, 4 * MIB, &gauges->text);
    return buf_text(&gauges->text);
}

static struct counter *counter_of(struct gauges *gauges, const char *owner, const char *name)
{
    char key[PATH_MAX + 64];
    snprintf(key, sizeof(key), "%s %s", name, owner);
    return map_make(&gauges->counters, bytes_of(key), sizeof(struct counter));
}

static uint64_t change(struct gauges *gauges, const char *owner, const char *name, uint64_t value)
{
    struct counter *counter = counter_of(gauges, owner, name), before = *counter;
    *counter = (struct counter){value, gauges->round};
    return before.round && before.round + 1 == gauges->round && value >= before.value ? value - before.value
                                                                                      : 0;
}

static uint64_t change_at(struct gauges *gauges, const char *owner, const char *label)
{
    return change(gauges, owner, label, process_figure(gauges->text.data, label));
}

static void read_numbers(const char *text, uint64_t *numbers, size_t count)
{
    char *at = (char *)text;
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(at, &at, 10);
}

static int64_t read_stall(struct gauges *gauges, const char *directory, const char *name)
{
    return (int64_t)change(gauges, directory, name, process_figure(load(gauges, directory, name), "total=")) *
           MICROSECOND;
}

static void read_processor(struct gauges *gauges, int64_t interval, struct pulse_fields *pulse)
{
    const char *text = load(gauges, "/proc", "stat");
    uint64_t ticks[5], running = process_figure(text, "\nprocs_running ");
    read_numbers(text + strcspn(text, " "), ticks, LENGTH(ticks));
    for (const char *at = text + 1; (at = strstr(at, "\ncpu")); at++)
        pulse->cpus++;
    /* All but idle and iowait, which are timed. The rest is counted in ticks, which a starved guest misses.
     */
    int64_t idle = (int64_t)change(gauges, "", "idle", ticks[3] + ticks[4]) * (SECOND / sysconf(_SC_CLK_TCK));
    pulse->cpu = MAX((int64_t)pulse->cpus * interval - idle, 0);
    pulse->waited = (int64_t)(running - MIN(running, pulse->cpus + 1)) * interval;
    pulse->switches = change_at(gauges, "", "\nctxt ");
    pulse->forks = change_at(gauges, "", "\nprocesses ");
    text = load(gauges, "/proc", "loadavg");
    pulse->load = process_figure(text, "\n") * 100 + process_figure(text, ".");
    pulse->tasks = process_figure(text, "/");
    pulse->cpu_stall = read_stall(gauges, "/proc/pressure", "cpu");
    pulse->io_stall = read_stall(gauges, "/proc/pressure", "io");
}

static void read_memory(struct gauges *gauges, struct pulse_fields *pulse)
{
    const char *text = load(gauges, "/proc", "meminfo");
    pulse->memory = process_figure(text, "\nMemTotal:") * KIB;
    pulse->available = process_figure(text, "\nMemAvailable:") / KIB * MIB;
    pulse->swap = (process_figure(text, "\nSwapTotal:") - process_figure(text, "\nSwapFree:")) * KIB;
    load(gauges, "/proc", "vmstat");
    pulse->swapped_in = change_at(gauges, "", "\npswpin ") * (uint64_t)getpagesize();
    pulse->swapped_out = change_at(gauges, "", "\npswpout ") * (uint64_t)getpagesize();
    pulse->faults = change_at(gauges, "", "\npgmajfault ");
    pulse->oom_kills = change_at(gauges, "", "\noom_kill ");
    pulse->memory_stall = read_stall(gauges, "/proc/pressure", "memory");
}

/* A line of names is followed by one of values. */
static uint64_t change_in_column(struct gauges *gauges, const char *name)
{
    const char *found = strstr(gauges->text.data, name), *value = found ? strchr(found, '\n') : NULL;
    for (const char *at = found; value && *at != '\n'; at--)
        value = *at == ' ' ? strchr(value + 1, ' ') : value;
    return change(gauges, "", name, value ? strtoull(value, NULL, 10) : 0);
}

static void read_network(struct gauges *gauges, struct pulse_fields *pulse)
{
    for (char *rest = load(gauges, "/proc/net", "dev"), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, ":");
        uint64_t numbers[9];
        if (!line || ends_with(name, " lo"))
            continue;
        read_numbers(line, numbers, LENGTH(numbers));
        pulse->received += change(gauges, name, "received", numbers[0]);
        pulse->sent += change(gauges, name, "sent", numbers[8]);
    }
    load(gauges, "/proc/net", "snmp");
    pulse->segments = change_in_column(gauges, " OutSegs ");
    pulse->retransmits = change_in_column(gauges, " RetransSegs ");
    load(gauges, "/proc/net", "netstat");
    pulse->overflows = change_in_column(gauges, " ListenOverflows ");
    pulse->sockets = process_figure(load(gauges, "/proc/net", "sockstat"), "TCP: inuse ");
    pulse->time_wait = process_figure(gauges->text.data, " tw ");
}

static void forget_vanished(struct gauges *gauges)
{
    for (size_t i = gauges->counters.entries.count; i--;) {
        const struct map_entry *entry = &gauges->counters.entries.at[i];
        AUTO_FREE char *key =
            ((struct counter *)entry->value)->round + KIB < gauges->round ? xstrdup(entry->key) : NULL;
        if (key)
            free(map_remove(&gauges->counters, bytes_of(key)));
    }
}

void gauges_read_host(struct gauges *gauges, int64_t interval, struct pulse_fields *pulse)
{
    if (++gauges->round % KIB == 0)
        forget_vanished(gauges);
    read_processor(gauges, interval, pulse);
    read_memory(gauges, pulse);
    read_network(gauges, pulse);
}

int gauges_report_disks(struct gauges *gauges, const struct census *census)
{
    for (char *rest = load(gauges, "/proc", "diskstats"), *line; (line = strsep(&rest, "\n"));) {
        uint64_t numbers[11];
        line += strspn(line, " 0123456789");
        const char *name = strsep(&line, " ");
        read_numbers(line ? line : "", numbers, LENGTH(numbers));
        if (!numbers[0] && !numbers[4])
            continue;
        struct event event = {
            .type = EVENT_DISK,
            .time = census->time,
            .disk = {.host = census->host,
                     .name = name,
                     .requests = change(gauges, name, "requests", numbers[0] + numbers[4]),
                     .bytes = change(gauges, name, "sectors", numbers[2] + numbers[6]) * SECTOR,
                     .busy = (int64_t)change(gauges, name, "busy", numbers[9]) * MILLISECOND,
                     .queued = (int64_t)change(gauges, name, "queued", numbers[10]) * MILLISECOND}};
        AUTO_FREE char *whole =
            event.disk.requests || event.disk.busy ? xprintf("/sys/block/%s", name) : NULL;
        if (whole && access(whole, F_OK) == 0 && sink_emit(census->sink, &event) < 0)
            return -1;
    }
    return 0;
}

static void refresh_mounts(struct gauges *gauges, int64_t now)
{
    if (gauges->mounts_read_at && now - gauges->mounts_read_at < 5 * SECOND)
        return;
    gauges->mounts_read_at = now;
    mounts_cleanup(&gauges->mounted);
    mounts_read(&gauges->mounted);
    vec_each(mount, &gauges->mounted) {
        bool old = streq(mount->type, "cgroup") &&
                   (ends_with(mount->point, "/cpu") || ends_with(mount->point, "/cpu,cpuacct"));
        if ((old || streq(mount->type, "cgroup2")) && !gauges->cgroup_roots[old])
            gauges->cgroup_roots[old] = xstrdup(mount->point);
    }
}

/* Asking a network's or a program's file system could hang the watcher just when it is needed. */
static bool is_local(const struct mount_entry *mount)
{
    static const char *const types[] = {"ext2", "ext3", "ext4",     "xfs",  "btrfs",
                                        "f2fs", "zfs",  "bcachefs", "vfat", "tmpfs"};
    for (size_t i = 0; i < LENGTH(types); i++)
        if (streq(mount->type, types[i]))
            return true;
    return streq(mount->type, "overlay") && streq(mount->point, "/");
}

int gauges_report_filesystems(struct gauges *gauges, const struct census *census)
{
    AUTO(map) struct map devices = {0};
    refresh_mounts(gauges, census->time);
    vec_each(mount, &gauges->mounted) {
        struct statvfs status;
        if (!is_local(mount) || map_get(&devices, KEY(mount->device)) || statvfs(mount->point, &status) < 0 ||
            status.f_flag & ST_RDONLY || !status.f_blocks)
            continue;
        map_make(&devices, KEY(mount->device), 1);
        uint64_t size = (status.f_blocks - status.f_bfree + status.f_bavail) * status.f_frsize,
                 left = status.f_bavail * status.f_frsize;
        struct counter *said = counter_of(gauges, mount->point, "free");
        bool news = !said->round || MAX(left, said->value) - MIN(left, said->value) > MIN(MIB, size / 1000);
        *said = (struct counter){news ? left : said->value, gauges->round};
        if (news && sink_emit(census->sink, &(struct event){.type = EVENT_FILESYSTEM,
                                                            .time = census->time,
                                                            .filesystem = {.host = census->host,
                                                                           .path = mount->point,
                                                                           .size = size,
                                                                           .free = left}}) < 0)
            return -1;
    }
    return 0;
}

static int report_cgroup(struct gauges *gauges, const struct census *census, const char *path)
{
    AUTO_FREE char *directory = xprintf("%s%s", gauges->cgroup_roots[0] ?: "/nonexistent", path);
    AUTO_FREE char *old = gauges->cgroup_roots[1] ? xprintf("%s%s", gauges->cgroup_roots[1], path) : NULL;
    struct event event = {
        .type = EVENT_CGROUP, .time = census->time, .cgroup = {.host = census->host, .path = path}};
    load(gauges, directory, "cpu.stat");
    event.cgroup.cpu = (int64_t)change_at(gauges, path, "\nusage_usec ") * MICROSECOND;
    if (old)
        load(gauges, old, "cpu.stat");
    event.cgroup.periods = change_at(gauges, path, "\nnr_periods ");
    event.cgroup.throttled_periods = change_at(gauges, path, "\nnr_throttled ");
    event.cgroup.throttled = (int64_t)(old ? change_at(gauges, path, "\nthrottled_time ")
                                           : change_at(gauges, path, "\nthrottled_usec ") * MICROSECOND);
    event.cgroup.memory = process_figure(load(gauges, directory, "memory.current"), "\n");
    event.cgroup.memory_limit = process_figure(load(gauges, directory, "memory.high"), "\n")
                                    ?: process_figure(load(gauges, directory, "memory.max"), "\n");
    event.cgroup.memory_stall = read_stall(gauges, directory, "memory.pressure");
    return event.cgroup.cpu || event.cgroup.periods || event.cgroup.memory_stall
               ? sink_emit(census->sink, &event)
               : 0;
}

int gauges_report_cgroups(struct gauges *gauges, struct census *census)
{
    int result = 0;
    refresh_mounts(gauges, census->time);
    for (size_t i = 0; i < census->cgroups.entries.count && result == 0; i++) {
        const char *path = census->cgroups.entries.at[i].key;
        AUTO_FREE char *parent = path_dirname(path);
        if (streq(path, "/") || *path != '/')
            continue;
        result = report_cgroup(gauges, census, path);
        map_make(&census->cgroups, bytes_of(parent), 1);
    }
    map_clear(&census->cgroups, free);
    return result;
}

void gauges_repeat_levels(struct gauges *gauges)
{
    map_each(entry, &gauges->counters)
        if (starts_with(entry->key, "free "))
            ((struct counter *)entry->value)->round = 0;
}

void gauges_cleanup(struct gauges *gauges)
{
    map_cleanup(&gauges->counters);
    buf_cleanup(&gauges->text);
    mounts_cleanup(&gauges->mounted);
    free(gauges->cgroup_roots[0]);
    free(gauges->cgroup_roots[1]);
}
