/*
 * Reads the host's figures from /proc and the cgroup file system. Most are counters since boot, which delta()
 * turns into the change over one tick.
 */
#include "collect/watch/host_stats.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/processes.h"

#define MICROSECOND 1000
#define SECTOR_SIZE 512
#define MAX_FILE_SIZE (4 * MIB)
#define MOUNTS_INTERVAL (5 * SECOND)
/* A reading is dropped after this many ticks without a new one: its disk, interface or cgroup has gone. */
#define EXPIRY_TICKS 1024
/* The owner of the counters that belong to no disk, interface or cgroup. */
#define WHOLE_HOST ""
#define FREE_SPACE "free"

/* The columns of the cpu line in /proc/stat. */
enum {
    STAT_IDLE = 3,
    STAT_IOWAIT = 4,
    STAT_COLUMNS
};

/* Those of /proc/net/dev, after the name. */
enum {
    NETDEV_RX_BYTES = 0,
    NETDEV_TX_BYTES = 8,
    NETDEV_COLUMNS
};

/* Those of /proc/diskstats, after the name. */
enum {
    DISKSTAT_READS = 0,
    DISKSTAT_READ_SECTORS = 2,
    DISKSTAT_WRITES = 4,
    DISKSTAT_WRITE_SECTORS = 6,
    DISKSTAT_BUSY_MS = 9,
    DISKSTAT_QUEUED_MS = 10,
    DISKSTAT_COLUMNS
};

struct stat_reading {
    uint64_t value;
    uint64_t tick; /* at which it was taken; 0 for never */
};

/*
 * Reads a file into stats->text, after a newline, so that a search for "\nlabel" finds the first line too.
 * A file that cannot be read counts as empty.
 */
static char *read_text(struct host_stats *stats, const char *directory, const char *name)
{
    AUTO_FREE char *path = xprintf("%s/%s", directory, name);

    stats->text.size = 0;
    buf_char(&stats->text, '\n');
    file_read(path, MAX_FILE_SIZE, &stats->text);
    return buf_text(&stats->text);
}

/* The number with which a file begins; 0 if it has none, as with "max". */
static uint64_t read_number(struct host_stats *stats, const char *directory, const char *name)
{
    return process_figure(read_text(stats, directory, name), "\n");
}

static void parse_columns(const char *text, uint64_t *columns, size_t count)
{
    char *at = (char *)text;

    for (size_t i = 0; i < count; i++)
        columns[i] = strtoull(at, &at, 10);
}

static struct stat_reading *last_reading(struct host_stats *stats, const char *owner, const char *name)
{
    char key[PATH_MAX + 64];

    snprintf(key, sizeof(key), "%s %s", name, owner);
    return map_make(&stats->readings, bytes_of(key), sizeof(struct stat_reading));
}

/* How much a counter has grown since the tick before. 0 if it was not read then, or has been reset. */
static uint64_t delta(struct host_stats *stats, const char *owner, const char *name, uint64_t value)
{
    struct stat_reading *reading = last_reading(stats, owner, name);
    struct stat_reading before = *reading;

    *reading = (struct stat_reading){.value = value, .tick = stats->tick};
    if (!before.tick || before.tick + 1 != stats->tick || value < before.value)
        return 0;
    return value - before.value;
}

/* The same for the number that follows `label` in the file that was read last. */
static uint64_t labelled_delta(struct host_stats *stats, const char *owner, const char *label)
{
    return delta(stats, owner, label, process_figure(stats->text.data, label));
}

/* The same for a file like /proc/net/snmp, where each line of names is followed by a line of values. */
static uint64_t column_delta(struct host_stats *stats, const char *name)
{
    const char *heading = strstr(stats->text.data, name);
    const char *value = heading ? strchr(heading, '\n') : NULL;

    /* For each space from the heading back to the start of its line, go on by one space in the next line. */
    for (const char *at = heading; value && *at != '\n'; at--)
        if (*at == ' ')
            value = strchr(value + 1, ' ');
    return delta(stats, WHOLE_HOST, name, value ? strtoull(value, NULL, 10) : 0);
}

/* From a PSI file: for how long some task was stalled during this tick. */
static int64_t read_stall(struct host_stats *stats, const char *directory, const char *name)
{
    uint64_t total = process_figure(read_text(stats, directory, name), "total=");

    return (int64_t)delta(stats, directory, name, total) * MICROSECOND;
}

static void read_cpu(struct host_stats *stats, int64_t interval, struct pulse_fields *pulse)
{
    const char *text = read_text(stats, "/proc", "stat");
    uint64_t columns[STAT_COLUMNS];

    parse_columns(text + strcspn(text, " "), columns, LENGTH(columns));
    for (const char *at = strstr(text + 1, "\ncpu"); at; at = strstr(at + 1, "\ncpu"))
        pulse->cpus++;

    /* The busy time is what idle and iowait leave over, because the kernel measures those two. The other
     * columns are sampled at timer interrupts, which a starved guest misses. */
    uint64_t idle_jiffies = delta(stats, WHOLE_HOST, "idle", columns[STAT_IDLE] + columns[STAT_IOWAIT]);
    int64_t idle = (int64_t)idle_jiffies * (SECOND / sysconf(_SC_CLK_TCK));
    pulse->cpu = MAX((int64_t)pulse->cpus * interval - idle, 0);

    /* One of the runnable tasks is the watcher itself. */
    uint64_t runnable = process_figure(text, "\nprocs_running ");
    pulse->waited = (int64_t)(runnable - MIN(runnable, pulse->cpus + 1)) * interval;
    pulse->switches = labelled_delta(stats, WHOLE_HOST, "\nctxt ");
    pulse->forks = labelled_delta(stats, WHOLE_HOST, "\nprocesses ");

    text = read_text(stats, "/proc", "loadavg");
    pulse->load = process_figure(text, "\n") * 100 + process_figure(text, ".");
    pulse->tasks = process_figure(text, "/");

    pulse->cpu_stall = read_stall(stats, "/proc/pressure", "cpu");
    pulse->io_stall = read_stall(stats, "/proc/pressure", "io");
}

static void read_memory(struct host_stats *stats, struct pulse_fields *pulse)
{
    const char *text = read_text(stats, "/proc", "meminfo");
    pulse->memory = process_figure(text, "\nMemTotal:") * KIB;
    pulse->available = process_figure(text, "\nMemAvailable:") * KIB / MIB * MIB;
    pulse->swap = (process_figure(text, "\nSwapTotal:") - process_figure(text, "\nSwapFree:")) * KIB;

    read_text(stats, "/proc", "vmstat");
    pulse->swapped_in = labelled_delta(stats, WHOLE_HOST, "\npswpin ") * (uint64_t)getpagesize();
    pulse->swapped_out = labelled_delta(stats, WHOLE_HOST, "\npswpout ") * (uint64_t)getpagesize();
    pulse->faults = labelled_delta(stats, WHOLE_HOST, "\npgmajfault ");
    pulse->oom_kills = labelled_delta(stats, WHOLE_HOST, "\noom_kill ");

    pulse->memory_stall = read_stall(stats, "/proc/pressure", "memory");
}

static void read_interfaces(struct host_stats *stats, struct pulse_fields *pulse)
{
    char *rest = read_text(stats, "/proc/net", "dev");

    while (rest) {
        char *line = strsep(&rest, "\n");
        const char *name = strsep(&line, ":");
        if (!line || ends_with(name, " lo"))
            continue;

        uint64_t columns[NETDEV_COLUMNS];
        parse_columns(line, columns, LENGTH(columns));
        pulse->received += delta(stats, name, "received", columns[NETDEV_RX_BYTES]);
        pulse->sent += delta(stats, name, "sent", columns[NETDEV_TX_BYTES]);
    }
}

static void read_tcp(struct host_stats *stats, struct pulse_fields *pulse)
{
    read_text(stats, "/proc/net", "snmp");
    pulse->segments = column_delta(stats, " OutSegs ");
    pulse->retransmits = column_delta(stats, " RetransSegs ");

    read_text(stats, "/proc/net", "netstat");
    pulse->overflows = column_delta(stats, " ListenOverflows ");

    const char *text = read_text(stats, "/proc/net", "sockstat");
    pulse->sockets = process_figure(text, "TCP: inuse ");
    pulse->time_wait = process_figure(text, " tw ");
}

static void expire_readings(struct host_stats *stats)
{
    for (size_t i = stats->readings.entries.count; i--;) {
        const struct map_entry *entry = &stats->readings.entries.at[i];
        const struct stat_reading *reading = entry->value;

        if (reading->tick + EXPIRY_TICKS < stats->tick) {
            AUTO_FREE char *key = xstrdup(entry->key);
            free(map_remove(&stats->readings, bytes_of(key)));
        }
    }
}

void host_stats_read(struct host_stats *stats, int64_t interval, struct pulse_fields *pulse)
{
    stats->tick++;
    if (stats->tick % EXPIRY_TICKS == 0)
        expire_readings(stats);

    read_cpu(stats, interval, pulse);
    read_memory(stats, pulse);
    read_interfaces(stats, pulse);
    read_tcp(stats, pulse);
}

/* /sys/block does not list partitions. */
static bool is_whole_disk(const char *name)
{
    AUTO_FREE char *path = xprintf("/sys/block/%s", name);

    return access(path, F_OK) == 0;
}

static int report_disk(struct host_stats *stats, const struct process_table *table, const char *name,
                       const uint64_t columns[DISKSTAT_COLUMNS])
{
    uint64_t requests = columns[DISKSTAT_READS] + columns[DISKSTAT_WRITES];
    uint64_t sectors = columns[DISKSTAT_READ_SECTORS] + columns[DISKSTAT_WRITE_SECTORS];
    if (!requests)
        return 0;

    struct disk_fields disk = {
        .host = table->host,
        .name = name,
        .requests = delta(stats, name, "requests", requests),
        .bytes = delta(stats, name, "sectors", sectors) * SECTOR_SIZE,
        .busy = (int64_t)delta(stats, name, "busy", columns[DISKSTAT_BUSY_MS]) * MILLISECOND,
        .queued = (int64_t)delta(stats, name, "queued", columns[DISKSTAT_QUEUED_MS]) * MILLISECOND,
    };
    if ((!disk.requests && !disk.busy) || !is_whole_disk(name))
        return 0;
    return sink_emit(table->sink, &(struct event){.type = EVENT_DISK, .time = table->time, .disk = disk});
}

int host_stats_report_disks(struct host_stats *stats, const struct process_table *table)
{
    char *rest = read_text(stats, "/proc", "diskstats");

    while (rest) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " 0123456789"); /* the major and minor numbers */
        const char *name = strsep(&line, " ");

        uint64_t columns[DISKSTAT_COLUMNS];
        parse_columns(line ?: "", columns, LENGTH(columns));
        if (report_disk(stats, table, name, columns) < 0)
            return -1;
    }
    return 0;
}

static bool is_cgroup1_cpu(const struct mount_entry *mount)
{
    return streq(mount->type, "cgroup") &&
           (ends_with(mount->point, "/cpu") || ends_with(mount->point, "/cpu,cpuacct"));
}

static void refresh_mounts(struct host_stats *stats, int64_t now)
{
    if (stats->mounts_read_at && now - stats->mounts_read_at < MOUNTS_INTERVAL)
        return;

    stats->mounts_read_at = now;
    mounts_cleanup(&stats->mounted);
    mounts_read(&stats->mounted);

    vec_each(mount, &stats->mounted) {
        if (!stats->cgroup2_root && streq(mount->type, "cgroup2"))
            stats->cgroup2_root = xstrdup(mount->point);
        if (!stats->cgroup1_cpu_root && is_cgroup1_cpu(mount))
            stats->cgroup1_cpu_root = xstrdup(mount->point);
    }
}

/* statvfs() on a network or FUSE file system could hang the watcher just when it is needed. */
static bool is_local(const struct mount_entry *mount)
{
    static const char *const types[] = {"ext2", "ext3", "ext4",     "xfs",  "btrfs",
                                        "f2fs", "zfs",  "bcachefs", "vfat", "tmpfs"};

    for (size_t i = 0; i < LENGTH(types); i++)
        if (streq(mount->type, types[i]))
            return true;
    return streq(mount->type, "overlay") && streq(mount->point, "/");
}

/*
 * It is reported the first time, and when its free space has moved by over 1 MiB or a thousandth of its size.
 */
static int report_filesystem(struct host_stats *stats, const struct process_table *table, const char *path,
                             const struct statvfs *status)
{
    uint64_t size = (status->f_blocks - status->f_bfree + status->f_bavail) * status->f_frsize;
    uint64_t available = status->f_bavail * status->f_frsize;
    struct stat_reading *reported = last_reading(stats, path, FREE_SPACE);
    uint64_t change = MAX(available, reported->value) - MIN(available, reported->value);
    bool first = !reported->tick;

    reported->tick = stats->tick;
    if (!first && change <= MIN(MIB, size / 1000))
        return 0;

    reported->value = available;
    struct event event = {
        .type = EVENT_FILESYSTEM,
        .time = table->time,
        .filesystem = {.host = table->host, .path = path, .size = size, .free = available},
    };
    return sink_emit(table->sink, &event);
}

int host_stats_report_filesystems(struct host_stats *stats, const struct process_table *table)
{
    AUTO(map) struct map seen_devices = {0};

    refresh_mounts(stats, table->time);
    vec_each(mount, &stats->mounted) {
        if (!is_local(mount) || map_get(&seen_devices, KEY(mount->device)))
            continue;

        struct statvfs status;
        if (statvfs(mount->point, &status) < 0 || status.f_flag & ST_RDONLY || !status.f_blocks)
            continue;

        map_make(&seen_devices, KEY(mount->device), 1);
        if (report_filesystem(stats, table, mount->point, &status) < 0)
            return -1;
    }
    return 0;
}

/* Where version 1 has the cpu controller, the figures for throttling are there, in other units. */
static void read_cgroup_cpu(struct host_stats *stats, const char *directory, struct cgroup_fields *cgroup)
{
    const char *path = cgroup->path;

    read_text(stats, directory, "cpu.stat");
    cgroup->cpu = (int64_t)labelled_delta(stats, path, "\nusage_usec ") * MICROSECOND;

    if (stats->cgroup1_cpu_root) {
        AUTO_FREE char *v1_directory = xprintf("%s%s", stats->cgroup1_cpu_root, path);
        read_text(stats, v1_directory, "cpu.stat");
        cgroup->throttled = (int64_t)labelled_delta(stats, path, "\nthrottled_time ");
    } else {
        cgroup->throttled = (int64_t)labelled_delta(stats, path, "\nthrottled_usec ") * MICROSECOND;
    }
    cgroup->periods = labelled_delta(stats, path, "\nnr_periods ");
    cgroup->throttled_periods = labelled_delta(stats, path, "\nnr_throttled ");
}

static int report_cgroup(struct host_stats *stats, const struct process_table *table, const char *path)
{
    AUTO_FREE char *directory = xprintf("%s%s", stats->cgroup2_root ?: "/nonexistent", path);
    struct cgroup_fields cgroup = {.host = table->host, .path = path};

    read_cgroup_cpu(stats, directory, &cgroup);
    cgroup.memory = read_number(stats, directory, "memory.current");
    cgroup.memory_limit = read_number(stats, directory, "memory.high");
    if (!cgroup.memory_limit)
        cgroup.memory_limit = read_number(stats, directory, "memory.max");
    cgroup.memory_stall = read_stall(stats, directory, "memory.pressure");

    if (!cgroup.cpu && !cgroup.periods && !cgroup.memory_stall)
        return 0;
    return sink_emit(table->sink,
                     &(struct event){.type = EVENT_CGROUP, .time = table->time, .cgroup = cgroup});
}

int host_stats_report_cgroups(struct host_stats *stats, struct process_table *table)
{
    int result = 0;

    refresh_mounts(stats, table->time);

    /* Each cgroup adds its parent to the end of the set, so this goes by index. */
    for (size_t i = 0; i < table->cgroups.entries.count && result == 0; i++) {
        const char *path = table->cgroups.entries.at[i].key;
        if (streq(path, "/") || *path != '/')
            continue;

        AUTO_FREE char *parent = path_dirname(path);
        result = report_cgroup(stats, table, path);
        map_make(&table->cgroups, bytes_of(parent), 1);
    }

    map_clear(&table->cgroups, free);
    return result;
}

void host_stats_reset_levels(struct host_stats *stats)
{
    map_each(entry, &stats->readings) {
        struct stat_reading *reading = entry->value;
        if (starts_with(entry->key, FREE_SPACE " "))
            reading->tick = 0;
    }
}

void host_stats_cleanup(struct host_stats *stats)
{
    map_cleanup(&stats->readings);
    buf_cleanup(&stats->text);
    mounts_cleanup(&stats->mounted);
    free(stats->cgroup2_root);
    free(stats->cgroup1_cpu_root);
}
