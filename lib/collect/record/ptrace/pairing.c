/*
 * The tracer and a stopped thread take turns, but the scheduler wakes each on an idle CPU. So every stop
 * costs two interrupts between CPUs and two exits from idle, which is more than all the rest of it. While one
 * thread makes many stops in quick succession, both are therefore bound to one CPU.
 *
 * The command must not notice. The calls that read, set or inherit an affinity all stop, and the pairing ends
 * before they run. It also ends when another thread stops, when the stops slow down, and from time to time in
 * any case, so that the scheduler can find a better CPU.
 */
#include "collect/record/ptrace/pairing.h"

#include <sys/time.h>

#include "base/host.h"
#include "base/units.h"
#include "sys/processes.h"

/* Pairing takes a few system calls, so it needs this many stops in a row, at most this far apart on average.
 */
#define STOPS_TO_PAIR 16
#define LONGEST_GAP (MILLISECOND / 5)
#define CHECK_INTERVAL_MICROSECONDS 4000
#define CHECK_LIMIT 25
/* A field of /proc/PID/stat. */
#define STAT_PROCESSOR 39

static void set_alarms(suseconds_t microseconds)
{
    struct timeval interval = {.tv_usec = microseconds};

    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

/* Whether the stops have come quickly since this was last asked. */
static bool stops_are_quick(struct pairing *pairing)
{
    int64_t now = host_monotonic();
    bool quick = now - pairing->since < pairing->stops * LONGEST_GAP;

    pairing->since = now;
    pairing->stops = 0;
    return quick;
}

/* That CPU is free now that the thread has stopped, whereas on our own we may be holding up another. */
static int last_cpu_of(pid_t tid)
{
    AUTO(buf) struct buf text = {0};
    AUTO_FREE char *name = xprintf("task/%d/stat", tid);

    return process_read(tid, name, &text) < 0 ? -1 : (int)process_stat_field(buf_text(&text), STAT_PROCESSOR);
}

static void pair(struct pairing *pairing)
{
    const size_t size = sizeof(cpu_set_t);
    int cpu = last_cpu_of(pairing->tid);
    if (cpu < 0 || sched_getaffinity(pairing->tid, size, &pairing->its_cpus) < 0 ||
        !CPU_ISSET(cpu, &pairing->its_cpus) || sched_getaffinity(0, size, &pairing->our_cpus) < 0)
        return;

    CPU_ZERO(&pairing->cpu);
    CPU_SET(cpu, &pairing->cpu);
    if (sched_setaffinity(pairing->tid, size, &pairing->cpu) < 0)
        return;

    sched_setaffinity(0, size, &pairing->cpu);
    set_alarms(CHECK_INTERVAL_MICROSECONDS);
    pairing->paired = true;
    pairing->checks = 0;
}

void pairing_end(struct pairing *pairing)
{
    cpu_set_t current;

    pairing->stops = 0;
    if (!pairing->paired)
        return;

    /* A process outside the recording may have given the thread another affinity meanwhile. */
    if (sched_getaffinity(pairing->tid, sizeof(current), &current) == 0 && CPU_EQUAL(&current, &pairing->cpu))
        sched_setaffinity(pairing->tid, sizeof(current), &pairing->its_cpus);
    sched_setaffinity(0, sizeof(current), &pairing->our_cpus);
    set_alarms(0);
    pairing->paired = false;
}

void pairing_note_stop(struct pairing *pairing, pid_t tid)
{
    if (tid != pairing->tid) {
        pairing_end(pairing);
        pairing->tid = tid;
    }
    if (!pairing->stops && !pairing->paired)
        pairing->since = host_monotonic();

    pairing->stops++;
    if (!pairing->paired && pairing->stops >= STOPS_TO_PAIR && stops_are_quick(pairing))
        pair(pairing);
}

void pairing_check(struct pairing *pairing)
{
    if (!pairing->paired)
        return;

    pairing->checks++;
    if (!stops_are_quick(pairing) || pairing->checks == CHECK_LIMIT)
        pairing_end(pairing);
}
