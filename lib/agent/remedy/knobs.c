/* Reads and writes each knob. This is the only file through which an action changes the host. */
#include "agent/remedy/knobs.h"

#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sys/proc_stats.h"

#define IOPRIO_WHO_PROCESS 1
#define IOPRIO_CLASS_SHIFT 13
#define BUS_TIMEOUT_MICROSECONDS 10000000

uint64_t thread_start_time(uint32_t tid)
{
    struct thread_report thread;
    return proc_read_process(tid, false, &thread) ? thread.started / CLOCK_TICK : THREAD_ENDED;
}

char *setting_read(const char *path)
{
    AUTO(buf) struct buf text = {0};
    if (file_read(path, MIB, &text) < 0)
        return NULL;
    return xmemdup(buf_text(&text), strcspn(buf_text(&text), "\n"));
}

char *disk_setting_read(const char *disk, const char *name)
{
    if (strchr(disk, '/'))
        return NULL;

    AUTO_FREE char *path = xprintf("/sys/block/%s/%s", disk, name);
    return setting_read(path);
}

static char *read_nice(const struct adjustment *adjustment)
{
    errno = 0;
    int nice = getpriority(PRIO_PROCESS, adjustment->tid);
    return errno ? NULL : xprintf("%d", nice);
}

static int write_nice(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return setpriority(PRIO_PROCESS, adjustment->tid, (int)strtol(value, NULL, 10));
}

/* A real-time or deadline thread is left alone: its policy has parameters that an undo would not restore. */
static char *read_policy(const struct adjustment *adjustment)
{
    int policy = sched_getscheduler((pid_t)adjustment->tid);
    if (policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE)
        return NULL;
    return xprintf("%d", policy);
}

static int write_policy(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return sched_setscheduler((pid_t)adjustment->tid, (int)strtol(value, NULL, 10), &(struct sched_param){0});
}

static char *read_ioprio(const struct adjustment *adjustment)
{
    long priority = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, adjustment->tid);
    return priority < 0 ? NULL : xprintf("%ld", priority);
}

static int write_ioprio(const struct adjustment *adjustment, int pidfd, const char *value)
{
    long priority = strtol(value, NULL, 10);

    /* Before Linux 5.19, ioprio_get() gives IOPRIO_CLASS_NONE with a level, which ioprio_set() refuses. */
    if (priority >> IOPRIO_CLASS_SHIFT == 0)
        priority = 0;
    return (int)syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, adjustment->tid, priority);
}

/* The value is a list of CPU numbers, each followed by a space. */
static char *read_affinity(const struct adjustment *adjustment)
{
    cpu_set_t set;
    AUTO(buf) struct buf text = {0};
    if (sched_getaffinity((pid_t)adjustment->tid, sizeof(set), &set) < 0)
        return NULL;

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set))
            buf_printf(&text, "%d ", cpu);
    return buf_take(&text);
}

static int write_affinity(const struct adjustment *adjustment, int pidfd, const char *value)
{
    cpu_set_t set = {0};
    for (;;) {
        char *end;
        size_t cpu = strtoul(value, &end, 10);
        if (end == value)
            break;
        CPU_SET(cpu, &set);
        value = end;
    }

    return sched_setaffinity((pid_t)adjustment->tid, sizeof(set), &set);
}

static int send_signal(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

static char *read_stopped(const struct adjustment *adjustment)
{
    AUTO(buf) struct buf status = {0};
    if (process_read((pid_t)adjustment->pid, "status", &status) < 0)
        return NULL;
    return xstrdup(strstr(buf_text(&status), "\nState:\tT") ? "yes" : "no");
}

static int write_stopped(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return send_signal(pidfd, streq(value, "yes") ? SIGSTOP : SIGCONT);
}

/* SIGCONT follows, because a stopped process would not act on SIGTERM. */
static int write_terminate(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return send_signal(pidfd, SIGTERM) < 0 ? -1 : send_signal(pidfd, SIGCONT);
}

/* Only the files that the catalogue uses may be written. A path may come from a journal that belongs to a
 * user, and undoing it must not let that user write wherever root can. */
static bool is_allowed_setting(const char *path)
{
    static const char *const limits[] = {"cpu.max",
                                         "cpu.cfs_quota_us",
                                         "memory.high",
                                         "memory.max",
                                         "io.max",
                                         "blkio.throttle.read_bps_device",
                                         "blkio.throttle.write_bps_device"};
    static const char *const sysctls[] = {"/proc/sys/vm/swappiness", "/proc/sys/vm/dirty_background_ratio",
                                          "/proc/sys/net/ipv4/ip_local_port_range"};

    struct statfs filesystem;
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved || statfs(resolved, &filesystem) < 0)
        return false;

    bool in_cgroup = filesystem.f_type == CGROUP_SUPER_MAGIC || filesystem.f_type == CGROUP2_SUPER_MAGIC;
    for (size_t i = 0; i < LENGTH(limits); i++)
        if (in_cgroup && streq(path_basename(resolved), limits[i]))
            return true;
    for (size_t i = 0; i < LENGTH(sysctls); i++)
        if (streq(path, sysctls[i]))
            return true;

    errno = EPERM;
    return false;
}

static char *read_setting(const struct adjustment *adjustment)
{
    return setting_read(adjustment->path);
}

static int write_setting(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return is_allowed_setting(adjustment->path) ? file_put(adjustment->path, value) : -1;
}

/* The file has a line for each limited device. The MAJOR:MINOR that begins adjustment->new selects one. */
static char *read_device_limit(const struct adjustment *adjustment)
{
    AUTO(buf) struct buf text = {0};
    buf_char(&text, '\n');
    if (file_read(adjustment->path, MIB, &text) < 0)
        return NULL;

    AUTO_FREE char *device = xmemdup(adjustment->new, strcspn(adjustment->new, " "));
    AUTO_FREE char *line_start = xprintf("\n%s ", device);
    const char *line = strstr(buf_text(&text), line_start);
    if (line)
        return xmemdup(line + 1, strcspn(line + 1, "\n"));

    /* The device has no limit, so return the line that would remove one. */
    if (ends_with(adjustment->path, "/io.max"))
        return xprintf("%s rbps=max wbps=max riops=max wiops=max", device);
    return xprintf("%s 0", device);
}

static int write_restart(const struct adjustment *adjustment, int pidfd, const char *value)
{
    __attribute__((cleanup(sd_bus_flush_close_unrefp))) sd_bus *bus = NULL;
    int result = sd_bus_open_system(&bus);
    if (result >= 0)
        result = sd_bus_set_method_call_timeout(bus, BUS_TIMEOUT_MICROSECONDS);
    if (result >= 0)
        result = sd_bus_call_method(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                    "org.freedesktop.systemd1.Manager", "TryRestartUnit", NULL, NULL, "ss",
                                    adjustment->path, "replace");

    /* adjustment_write() takes ENOENT and ESRCH to mean that the target has ended, which is no failure. */
    errno = result == -ENOENT || result == -ESRCH ? ENOTCONN : -result;
    return result < 0 ? -1 : 0;
}

static int write_sync(const struct adjustment *adjustment, int pidfd, const char *value)
{
    sync();
    return 0;
}

static int write_drop_caches(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return file_put("/proc/sys/vm/drop_caches", "1");
}

const struct knob knob_nice = {.name = "nice", .read = read_nice, .write = write_nice, .per_thread = true};
const struct knob knob_policy = {
    .name = "policy", .read = read_policy, .write = write_policy, .per_thread = true};
const struct knob knob_ioprio = {
    .name = "ioprio", .read = read_ioprio, .write = write_ioprio, .per_thread = true};
const struct knob knob_affinity = {
    .name = "affinity", .read = read_affinity, .write = write_affinity, .per_thread = true};
const struct knob knob_stopped = {
    .name = "stopped", .read = read_stopped, .write = write_stopped, .asynchronous = true};
const struct knob knob_setting = {.name = "setting", .read = read_setting, .write = write_setting};
const struct knob knob_device_limit = {
    .name = "device_limit", .read = read_device_limit, .write = write_setting};
const struct knob knob_terminate = {.name = "terminate", .write = write_terminate};
const struct knob knob_restart = {.name = "restart", .write = write_restart};
const struct knob knob_sync = {.name = "sync", .write = write_sync};
const struct knob knob_drop_caches = {.name = "drop_caches", .write = write_drop_caches};

const struct knob *knob_find_reversible(const char *name)
{
    static const struct knob *const reversible[] = {&knob_nice,        &knob_policy,  &knob_ioprio,
                                                    &knob_affinity,    &knob_stopped, &knob_setting,
                                                    &knob_device_limit};
    for (size_t i = 0; i < LENGTH(reversible); i++)
        if (streq(reversible[i]->name, name))
            return reversible[i];
    return NULL;
}

/* `wanted` only borrows its strings, and has no old value yet. Returns false if that cannot be read. */
static bool add_if_different(adjustments *list, struct adjustment wanted)
{
    const struct knob *knob = wanted.knob;
    AUTO_FREE char *old = knob->read ? knob->read(&wanted) : xstrdup("");
    if (!old)
        return false;
    if (knob->read && streq(old, wanted.new))
        return true;

    wanted.path = xstrdup(wanted.path);
    wanted.old = TAKE(old);
    wanted.new = xstrdup(wanted.new);
    vec_push(list, wanted);
    return true;
}

void adjustments_add_thread(adjustments *list, const struct knob *knob, uint32_t pid, uint32_t tid,
                            const char *new)
{
    struct adjustment wanted = {.knob = knob,
                                .pid = pid,
                                .tid = tid,
                                .started = thread_start_time(tid),
                                .path = "",
                                .new = (char *)new};
    if (wanted.started != THREAD_ENDED)
        add_if_different(list, wanted);
}

int adjustments_add_path(adjustments *list, const struct knob *knob, const char *path, const char *new)
{
    if (!add_if_different(list, (struct adjustment){.knob = knob, .path = (char *)path, .new = (char *)new}))
        return fail_errno("cannot read %s", path);
    return 0;
}

/* A pid may have been reused. Signals are safe from that, because they go through a pidfd that is opened
 * before the start time is checked. Priorities can be set only by thread id, so for them the check comes as
 * late as it can. */
int adjustment_write(const struct adjustment *adjustment, const char *value)
{
    bool to_process = adjustment->pid;
    AUTO_CLOSE int pidfd = to_process ? (int)syscall(SYS_pidfd_open, adjustment->pid, 0) : -1;
    if (to_process && thread_start_time(adjustment->tid) != adjustment->started)
        return 0;

    if ((!to_process || pidfd >= 0) && adjustment->knob->write(adjustment, pidfd, value) == 0)
        return 1;
    if (errno == ESRCH || errno == ENOENT)
        return 0;
    if (to_process)
        return fail_errno("%s of pid %u", adjustment->knob->name, adjustment->tid);
    return fail_errno("%s %s", adjustment->knob->name, adjustment->path);
}

void adjustments_cleanup(adjustments *list)
{
    vec_each(adjustment, list) {
        free(adjustment->path);
        free(adjustment->old);
        free(adjustment->new);
    }
    free(list->at);
    *list = (adjustments){0};
}
