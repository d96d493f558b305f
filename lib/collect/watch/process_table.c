#include "collect/watch/process_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/address.h"
#include "base/units.h"
#include "collect/probe/syscall_names.h"
#include "sys/proc_stats.h"
#include "sys/processes.h"

#define DEATH_LIMIT 20
#define ANCESTOR_LIMIT 64
#define USUAL_FD_ROOM 64
#define NOTABLE_SIZE (8 * MIB)
/* Finer figures would cost a third of the history's size, and mean nothing. */
#define GRAIN (MILLISECOND / 10)

static void free_subject(void *subject)
{
    if (subject)
        free(((struct subject *)subject)->cgroup);
    free(subject);
}

static void emit(struct census *census, struct event *event)
{
    event->time = census->time;
    census->failure |= sink_emit(census->sink, event);
}

struct subject *census_subject(struct census *census, uint32_t pid)
{
    struct subject *subject = map_get(&census->subjects, KEY(pid));
    struct thread_report facts;
    if (subject || !proc_read_process(pid, false, &facts))
        return subject;
    subject = map_make(&census->subjects, KEY(pid), sizeof(*subject));
    subject->sum = facts;
    memset(subject->sum.tallies, 0, sizeof(subject->sum.tallies));
    return subject;
}

/* Blame climbs to ancestors that did nothing themselves, so those are named too. */
static void introduce(struct census *census, struct subject *subject)
{
    for (int depth = 0; subject && (!subject->cgroup || subject->changed) && depth < ANCESTOR_LIMIT;
         depth++) {
        const struct thread_report *facts = &subject->sum;
        struct subject *parent = facts->ppid ? census_subject(census, facts->ppid) : NULL;
        AUTO(placement) struct placement place = {0};
        proc_read_placement(facts->pid, subject->cgroup ?: parent ? parent->cgroup : NULL, &place);
        emit(census, &(struct event){.type = EVENT_IDENTITY,
                                     .pid = facts->pid,
                                     .identity = {.host = census->host,
                                                  .name = facts->name,
                                                  .ppid = facts->ppid,
                                                  .started = facts->started / (SECOND / 100),
                                                  .cgroup = place.cgroup,
                                                  .unit = place.unit,
                                                  .container = place.container,
                                                  .pod = place.pod,
                                                  .kernel = facts->kernel,
                                                  .scheduled = place.scheduled}});
        replace_string(&subject->cgroup, TAKE(place.cgroup));
        subject->changed = false;
        subject = parent;
    }
}

/* A program that tests or searches fails as a matter of course. One that is meant to keep running does not.
 */
static bool is_supervisor(const struct subject *subject)
{
    static const char *const names[] = {"systemd",   "runsv",  "s6-supervise",   "supervisord",
                                        "supervise", "conmon", "containerd-shim"};
    for (size_t i = 0; subject && i < LENGTH(names); i++)
        if (streq(subject->sum.name, names[i]))
            return true;
    return false;
}

static void add_tallies(struct thread_report *sum, const struct thread_report *more)
{
    for (size_t i = 0; i < TALLY_COUNT; i++)
        sum->tallies[i] += more->tallies[i];
}

static void bury(struct census *census, struct subject *subject)
{
    const struct thread_report *last = &subject->sum;
    struct subject *parent = last->ppid != last->pid ? census_subject(census, last->ppid) : NULL;
    int status = (int)last->wait_status, signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if ((signal_is_crash((uint64_t)signal) || (status && signal != SIGTERM && is_supervisor(parent))) &&
        census->deaths++ < DEATH_LIMIT) {
        introduce(census, parent);
        emit(census, &(struct event){.type = EVENT_DEATH,
                                     .pid = last->pid,
                                     .death = {.host = census->host,
                                               .name = last->name,
                                               .ppid = last->ppid,
                                               .status = WEXITSTATUS(status),
                                               .signal = signal,
                                               .lifetime = proc_uptime() - (int64_t)last->started}});
    }
    if (subject->cgroup)
        return;
    if (parent) {
        add_tallies(&parent->sum, last);
        parent->ended += subject->ended + 1;
    }
    uint32_t pid = last->pid;
    free_subject(map_remove(&census->subjects, KEY(pid)));
}

static void note_victim(struct census *census, const struct thread_report *report)
{
    struct subject *victim = census_subject(census, report->pid);
    introduce(census, victim);
    emit(census, &(struct event){.type = EVENT_OOM,
                                 .pid = report->pid,
                                 .oom = {.host = census->host,
                                         .name = victim ? victim->sum.name : report->name,
                                         .trigger = report->wait_status}});
}

void census_add(struct census *census, const struct thread_report *report)
{
    if (report->victim)
        note_victim(census, report);
    if (!report->niced)
        census->waited += (int64_t)report->tallies[TALLY_WAITED];
    if (report->victim || !report->pid)
        return;
    struct subject *subject = map_make(&census->subjects, KEY(report->pid), sizeof(*subject));
    struct thread_report before = subject->sum;
    if (before.started / (SECOND / 100) != report->started / (SECOND / 100)) { /* the pid is in use again */
        free(subject->cgroup);
        *subject = (struct subject){0};
        before = subject->sum;
    }
    if (before.last) /* threads that end together can each find that they were the last */
        return;
    subject->changed |=
        before.ppid != report->ppid || before.cgroup != report->cgroup || !streq(before.name, report->name);
    subject->stirred = true;
    subject->sum = *report;
    add_tallies(&subject->sum, &before);
    if (before.stuck > report->stuck || !report->tallies[TALLY_BLOCKED]) {
        subject->sum.stuck = before.stuck;
        subject->sum.call = before.call;
    }
    if (report->last)
        bury(census, subject);
}

static bool is_notable(const struct subject *subject, uint64_t interval)
{
    const __u64 *tallies = subject->sum.tallies;
    return tallies[TALLY_CPU] + tallies[TALLY_WAITED] >= interval / 50 ||
           tallies[TALLY_BLOCKED] >= interval / 10 ||
           tallies[TALLY_READ] + tallies[TALLY_WRITTEN] + tallies[TALLY_OFFERED] >= 256 * KIB ||
           tallies[TALLY_FAULTS] >= 8 || tallies[TALLY_FORKS] >= 8 || subject->network.retransmits ||
           subject->network.no_port || subject->network.connects >= 8 || subject->unaccepted ||
           subject->sum.last;
}

static int64_t rounded(uint64_t nanoseconds)
{
    return (int64_t)((nanoseconds + GRAIN / 2) / GRAIN * GRAIN);
}

static void emit_load(struct census *census, struct subject *subject, uint64_t resident, uint64_t fds)
{
    const struct thread_report *sum = &subject->sum;
    const struct network_tallies *network = &subject->network;
    const __u64 *tallies = sum->tallies;
    const char *call = !tallies[TALLY_BLOCKED] ? "" : sum->call < 0 ? "a page fault" : syscall_name((unsigned)sum->call % WATCHED_CALLS) ?: "unknown";
    struct address_text peer =
        show_address(address_of(network->family ?: AF_INET, network->peer, network->port));
    introduce(census, subject);
    map_make(&census->cgroups, bytes_of(subject->cgroup), 1);
    emit(census, &(struct event){.type = EVENT_LOAD,
                                 .pid = sum->pid,
                                 .load = {.host = census->host,
                                          .name = sum->name,
                                          .cpu = rounded(tallies[TALLY_CPU]),
                                          .waited = rounded(tallies[TALLY_WAITED]),
                                          .blocked = rounded(tallies[TALLY_BLOCKED]),
                                          .call = call,
                                          .stuck = rounded(sum->stuck),
                                          .blocker = sum->stuck > SECOND / 4 ? proc_lock_holder(sum->pid) : 0,
                                          .switches = tallies[TALLY_SWITCHES],
                                          .faults = tallies[TALLY_FAULTS],
                                          .minor = tallies[TALLY_MINOR],
                                          .read = tallies[TALLY_READ],
                                          .written = tallies[TALLY_WRITTEN],
                                          .offered = tallies[TALLY_OFFERED],
                                          .forks = tallies[TALLY_FORKS],
                                          .ended = subject->ended,
                                          .resident = resident,
                                          .fds = fds,
                                          .fd_limit = fds ? proc_fd_limit(sum->pid) : 0,
                                          .connects = network->connects,
                                          .no_port = network->no_port,
                                          .retransmits = network->retransmits,
                                          .segments = network->segments,
                                          .peer = network->retransmits ? peer.text : "",
                                          .unaccepted = subject->unaccepted,
                                          .gone = sum->last,
                                          .niced = sum->niced}});
    subject->said_resident = resident;
    subject->said_fds = fds ?: subject->said_fds;
}

static void report_subject(struct census *census, struct subject *subject, uint64_t interval, bool levels)
{
    uint64_t resident = subject->sum.resident * (uint64_t)getpagesize();
    bool looks = levels && subject->stirred && !subject->sum.last;
    uint64_t fds = looks && subject->sum.fd_room > USUAL_FD_ROOM ? proc_count_fds(subject->sum.pid) : 0;
    bool moved = looks && (MAX(resident, subject->said_resident) - MIN(resident, subject->said_resident) >=
                               (subject->said_resident ? 256 * KIB : NOTABLE_SIZE) ||
                           (fds && fds != subject->said_fds));
    bool notable = moved || is_notable(subject, interval);
    if (notable)
        emit_load(census, subject, resident, fds);
    subject->sum.stuck = subject->unaccepted = 0;
    subject->stirred &= !levels;
    /* Small amounts add up for a while, and are then let go. */
    if (notable || levels) {
        memset(subject->sum.tallies, 0, sizeof(subject->sum.tallies));
        subject->network = (struct network_tallies){0};
        subject->ended = 0;
    }
}

int census_report(struct census *census, int64_t interval, bool levels)
{
    /* By index, since naming an ancestor can add one. */
    for (size_t i = 0; i < census->subjects.entries.count; i++)
        report_subject(census, census->subjects.entries.at[i].value, (uint64_t)interval, levels);
    for (size_t i = census->subjects.entries.count; i--;) {
        struct thread_report facts = ((struct subject *)census->subjects.entries.at[i].value)->sum;
        if (facts.last)
            free_subject(map_remove(&census->subjects, KEY(facts.pid)));
    }
    census->deaths = 0;
    return census->failure;
}

/* It is also when those are dropped whose end was missed. */
void census_repeat_identities(struct census *census)
{
    AUTO(pids) pids all = {0};
    map_clear(&census->subjects, free_subject);
    /* One that holds memory and sleeps would otherwise never be heard of. */
    processes_list("/proc", &all);
    vec_each(pid, &all) {
        struct subject *subject = census_subject(census, (uint32_t)*pid);
        if (subject && (uint64_t)subject->sum.resident * (uint64_t)getpagesize() >= NOTABLE_SIZE)
            subject->stirred = true;
        else
            free_subject(map_remove(&census->subjects, KEY(*pid)));
    }
}

void census_cleanup(struct census *census)
{
    map_clear(&census->subjects, free_subject);
    map_cleanup(&census->cgroups);
}
