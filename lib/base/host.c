#include "base/host.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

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

/* The tightest of a few tries, so that separate tools agree to well under a microsecond. */
static void measure_offset(void)
{
    int64_t tightest = INT64_MAX;
    for (int i = 0; i < 5; i++) {
        int64_t before = host_monotonic(), date = read_clock(CLOCK_REALTIME), after = host_monotonic();
        if (after - before < tightest) {
            tightest = after - before;
            clock_offset = date - (before + tightest / 2);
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
    static char id[37];
    AUTO(buf) struct buf text = {0};
    if (!*id && file_read("/proc/sys/kernel/random/boot_id", KIB, &text) == 0)
        memcpy(id, buf_text(&text), MIN(text.size, sizeof(id) - 1));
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
