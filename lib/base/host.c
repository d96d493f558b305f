/* This machine's clocks, boot id and CPUs, and the user who called sudo. */
#include "base/host.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"

#define OFFSET_SAMPLES 5
#define UUID_LENGTH 36

static int64_t clock_offset;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t host_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

/*
 * Reads CLOCK_REALTIME between two readings of CLOCK_MONOTONIC, and keeps the sample in which those two are
 * closest. Separate tools then agree on the offset to well under a microsecond.
 */
static void measure_offset(void)
{
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < OFFSET_SAMPLES; i++) {
        int64_t before = host_monotonic();
        int64_t realtime = read_clock(CLOCK_REALTIME);
        int64_t after = host_monotonic();
        if (after - before < shortest) {
            shortest = after - before;
            clock_offset = realtime - (before + shortest / 2);
        }
    }
}

int64_t host_clock_offset(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_offset);
    return clock_offset;
}

int64_t host_now(void)
{
    return host_clock_offset() + host_monotonic();
}

const char *host_boot_id(void)
{
    static char id[UUID_LENGTH + 1];
    if (*id)
        return id;

    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        fd_read_at(fd, id, UUID_LENGTH, 0);
    return id;
}

bool host_sudo_user(uid_t *uid, gid_t *gid)
{
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    int64_t user_id, group_id;
    if (getuid() != 0 || !user || !group || parse_number(user, &user_id) < 0 ||
        parse_number(group, &group_id) < 0)
        return false;

    *uid = (uid_t)user_id;
    *gid = (gid_t)group_id;
    return true;
}

int host_cpu_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
