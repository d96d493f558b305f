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
#define BUS_TIMEOUT_MICROSECONDS 10000000

uint64_t thread_started(uint32_t tid)
{
    struct thread_report facts;
    return proc_read_process(tid, false, &facts) ? facts.started / (SECOND / 100) : UINT64_MAX;
}

char *setting_read(const char *path)
{
    AUTO(buf) struct buf text = {0};
    return file_read(path, MIB, &text) < 0 ? NULL : xmemdup(buf_text(&text), strcspn(buf_text(&text), "\n"));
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

/* One that is real-time has more to it than its policy, and is left alone. */
static char *read_policy(const struct adjustment *adjustment)
{
    int policy = sched_getscheduler((pid_t)adjustment->tid);
    return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE ? xprintf("%d", policy)
                                                                                  : NULL;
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
    /* Before Linux 5.19 "no class" is read with a level, and refused if it is written with one. */
    return (int)syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, adjustment->tid, priority >> 13 ? priority : 0);
}

/* As CPU numbers, each followed by a space. */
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
    char *end;
    for (size_t cpu; cpu = strtoul(value, &end, 10), end != value; value = end)
        CPU_SET(cpu, &set);
    return sched_setaffinity((pid_t)adjustment->tid, sizeof(set), &set);
}

static int send_signal(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

static char *read_stopped(const struct adjustment *adjustment)
{
    AUTO(buf) struct buf status = {0};
    return process_read((pid_t)adjustment->pid, "status", &status) < 0
               ? NULL
               : xstrdup(strstr(buf_text(&status), "\nState:\tT") ? "yes" : "no");
}

static int write_stopped(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return send_signal(pidfd, streq(value, "yes") ? SIGSTOP : SIGCONT);
}

/* One that is stopped would not act on it. */
static int write_terminate(const struct adjustment *adjustment, int pidfd, const char *value)
{
    return send_signal(pidfd, SIGTERM) < 0 ? -1 : send_signal(pidfd, SIGCONT);
}

/* The journal may belong to a user, and undoing it must not let that user write wherever root can. */
static bool is_ours_to_set(const char *path)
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
    struct statfs system;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || statfs(real, &system) < 0)
        return false;
    for (size_t i = 0; i < LENGTH(limits); i++)
        if (streq(path_basename(real), limits[i]) &&
            (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC))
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
    return is_ours_to_set(adjustment->path) ? file_put(adjustment->path, value) : -1;
}

/* The file has a line for each device that is limited, and the new value says which is meant. */
static char *read_device_limit(const struct adjustment *adjustment)
{
    AUTO(buf) struct buf text = {0};
    AUTO_FREE char *start = xprintf("\n%.*s ", (int)strcspn(adjustment->new, " "), adjustment->new);
    buf_char(&text, '\n');
    if (file_read(adjustment->path, MIB, &text) < 0)
        return NULL;
    const char *line = strstr(buf_text(&text), start);
    return line ? xmemdup(line + 1, strcspn(line + 1, "\n"))
                : xprintf("%s%s", start + 1,
                          ends_with(adjustment->path, "/io.max") ? "rbps=max wbps=max riops=max wiops=max"
                                                                 : "0");
}

static int write_restart(const struct adjustment *adjustment, int pidfd, const char *value)
{
    __attribute__((cleanup(sd_bus_flush_close_unrefp))) sd_bus *bus = NULL;
    int result = sd_bus_open_system(&bus);
    if (result >= 0 && (result = sd_bus_set_method_call_timeout(bus, BUS_TIMEOUT_MICROSECONDS)) >= 0)
        result = sd_bus_call_method(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                    "org.freedesktop.systemd1.Manager", "TryRestartUnit", NULL, NULL, "ss",
                                    adjustment->path, "replace");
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

const struct knob
    knob_nice = {.name = "nice", .read = read_nice, .write = write_nice, .per_thread = true},
    knob_policy = {.name = "policy", .read = read_policy, .write = write_policy, .per_thread = true},
    knob_ioprio = {.name = "ioprio", .read = read_ioprio, .write = write_ioprio, .per_thread = true},
    knob_affinity = {.name = "affinity", .read = read_affinity, .write = write_affinity, .per_thread = true},
    knob_stopped = {.name = "stopped", .read = read_stopped, .write = write_stopped, .lags = true},
    knob_setting = {.name = "setting", .read = read_setting, .write = write_setting},
    knob_device_limit = {.name = "device_limit", .read = read_device_limit, .write = write_setting},
    knob_terminate = {.name = "terminate", .write = write_terminate},
    knob_restart = {.name = "restart", .write = write_restart},
    knob_sync = {.name = "sync", .write = write_sync},
    knob_drop_caches = {.name = "drop_caches", .write = write_drop_caches};

const struct knob *knob_find(const char *name)
{
    static const struct knob *const reversible[] = {&knob_nice,        &knob_policy,  &knob_ioprio,
                                                    &knob_affinity,    &knob_stopped, &knob_setting,
                                                    &knob_device_limit};
    for (size_t i = 0; i < LENGTH(reversible); i++)
        if (streq(reversible[i]->name, name))
            return reversible[i];
    return NULL;
}

int adjustments_add(adjustments *list, const struct knob *knob, uint32_t pid, uint32_t tid, const char *path,
                    const char *new)
{
    struct adjustment adjustment = {.knob = knob,
                                    .pid = pid,
                                    .tid = tid,
                                    .started = tid ? thread_started(tid) : 0,
                                    .path = (char *)path,
                                    .new = (char *)new};
    AUTO_FREE char *old = knob->read ? knob->read(&adjustment) : xstrdup("");
    if (!old && !tid)
        return fail_errno("cannot read %s", path);
    if (old && adjustment.started != UINT64_MAX && (!knob->read || !streq(old, new)))
        vec_push(list, (struct adjustment){.knob = knob,
                                           .pid = pid,
                                           .tid = tid,
                                           .started = adjustment.started,
                                           .path = xstrdup(path),
                                           .old = TAKE(old),
                                           .new = xstrdup(new)});
    return 0;
}

/* Signals go through the pidfd. Priorities can be set only by number, so for those the thread's start is
 * checked the moment before. */
int adjustment_write(const struct adjustment *adjustment, const char *value)
{
    AUTO_CLOSE int pidfd = adjustment->pid ? (int)syscall(SYS_pidfd_open, adjustment->pid, 0) : -1;
    if (adjustment->pid && thread_started(adjustment->tid) != adjustment->started)
        return 0;
    if ((!adjustment->pid || pidfd >= 0) && adjustment->knob->write(adjustment, pidfd, value) == 0)
        return 1;
    if (errno == ESRCH || errno == ENOENT)
        return 0;
    return adjustment->pid ? fail_errno("%s of pid %u", adjustment->knob->name, adjustment->tid)
                           : fail_errno("%s %s", adjustment->knob->name, adjustment->path);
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
