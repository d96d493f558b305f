#include "agent/diagnosis/diagnosis.h"

#include "base/units.h"

#define VICTIM_LIMIT 5
/* A name in the culprit's family is an offender if it bears this much of what the heaviest does. */
#define OFFENDING_PART (1.0 / 3)
/* Below these the watcher does not report a process in every interval. */
#define VISIBLE_CPU (0.05 * SECOND)
#define VISIBLE_DISK (1.0 * MIB)
#define LONGEST_WINDOW MINUTE

/* clang-format off */
const struct symptom symptoms[TROUBLE_COUNT] = {
    [TROUBLE_OTHER] = {.unit = ""},
    [TROUBLE_CPU] = {.unit = "ms waited a second", .cause = METRIC_DEMAND, .suffering = METRIC_WAITING, .work = METRIC_RUNNING, .gauge = 0, .scale = MILLISECOND, .chain = "the CPUs' queues grow"},
    [TROUBLE_CPU_LIMIT] = {.unit = "ms throttled a second", .cause = METRIC_DEMAND, .gauge = GAUGE_THROTTLED, .scale = MILLISECOND, .chain = "its cgroup uses up its quota in each period"},
    [TROUBLE_DISK] = {.unit = "ms blocked a second", .cause = METRIC_DISK, .suffering = METRIC_BLOCKING, .work = METRIC_DISK, .gauge = 0, .scale = MILLISECOND, .chain = "others' requests queue behind its own"},
    [TROUBLE_MEMORY] = {.unit = "ms blocked a second", .cause = METRIC_MEMORY, .suffering = METRIC_BLOCKING, .work = METRIC_RUNNING, .gauge = 0, .scale = MILLISECOND, .chain = "others' pages are pushed out and read again"},
    [TROUBLE_MEMORY_LIMIT] = {.unit = "ms stalled a second", .cause = METRIC_MEMORY, .gauge = GAUGE_CGROUP_STALL, .scale = MILLISECOND, .chain = "its cgroup reclaims at its own limit"},
    [TROUBLE_LOCK] = {.unit = "ms blocked a second", .cause = METRIC_NONE, .suffering = METRIC_BLOCKING, .scale = MILLISECOND, .chain = "it holds a file lock and does not let go"},
    [TROUBLE_PORTS] = {.unit = "connects refused a second", .cause = METRIC_PORTS, .suffering = METRIC_PORTS, .scale = 1, .chain = "no local port is left"},
    [TROUBLE_BACKLOG] = {.unit = "connections dropped a second", .gauge = GAUGE_OVERFLOWS, .scale = 1, .chain = "it does not accept as fast as clients come"},
    [TROUBLE_MEMORY_GROWTH] = {.unit = "KB gained a second", .gauge = GAUGE_RESIDENT, .scale = KIB, .chain = "it keeps what it allocates"},
    [TROUBLE_DESCRIPTOR_GROWTH] = {.unit = "descriptors gained a minute", .gauge = GAUGE_DESCRIPTORS, .scale = 1.0 / 60, .chain = "it opens more than it closes"},
    [TROUBLE_DISK_GROWTH] = {.unit = "KB filled a second", .cause = METRIC_WRITING, .gauge = GAUGE_VOLUME, .scale = KIB, .chain = "the file system fills"},
};

static const struct {
    const char *signal, *subject;
    enum trouble trouble;
} troubles[] = {
    {.signal = "cpu_saturation",  .trouble = TROUBLE_CPU}, {.signal = "process_thrashing",  .trouble = TROUBLE_CPU}, {.signal = "fork_storm",  .trouble = TROUBLE_CPU},
    {.signal = "cpu_throttling",  .trouble = TROUBLE_CPU_LIMIT}, {.signal = "io_bottleneck",  .trouble = TROUBLE_DISK},
    {.signal = "memory_pressure",  .trouble = TROUBLE_MEMORY}, {.signal = "swap_thrashing",  .trouble = TROUBLE_MEMORY},
    {.signal = "blocking_syscall",  .trouble = TROUBLE_LOCK},
    {.signal = "tcp_exhaustion", .subject = "ports", .trouble = TROUBLE_PORTS}, {.signal = "tcp_exhaustion", .subject = "backlog", .trouble = TROUBLE_BACKLOG},
    {.signal = "memory_leak",  .trouble = TROUBLE_MEMORY_GROWTH}, {.signal = "fd_leak",  .trouble = TROUBLE_DESCRIPTOR_GROWTH},
    {.signal = "disk_filling",  .trouble = TROUBLE_DISK_GROWTH},
};
/* clang-format on */

struct diagnosis *diagnosis_new(const struct event *event, const struct host *host)
{
    struct diagnosis *diagnosis = NEW(struct diagnosis);
    *diagnosis = (struct diagnosis){.signal = event_clone(event), .host = host};
    const struct signal_fields *signal = &diagnosis->signal->signal;
    for (size_t i = 0; i < LENGTH(troubles); i++)
        if (streq(troubles[i].signal, signal->name) &&
            (!troubles[i].subject || streq(troubles[i].subject, signal->subject)))
            diagnosis->trouble = troubles[i].trouble;
    diagnosis->focus = (struct focus){.culprit = event->pid,
                                      .started = signal->started,
                                      .alone = !symptoms[diagnosis->trouble].cause,
                                      .cgroup = signal->subject,
                                      .volume = signal->subject};
    return diagnosis;
}

/* Levels are read once a second, and told only when they have moved by a step. */
int64_t diagnosis_window(const struct diagnosis *diagnosis, int64_t usual)
{
    int64_t trend = MAX(diagnosis->signal->signal.trend, 1),
            steps = diagnosis->trouble == TROUBLE_MEMORY_GROWTH ? 1 : 4;
    if (!trouble_is_growth(diagnosis->trouble))
        return diagnosis->trouble ? usual : 0;
    return MAX(MAX(usual, 3 * SECOND),
               diagnosis->trouble == TROUBLE_DISK_GROWTH ? 0 : MIN(steps * MINUTE / trend, LONGEST_WINDOW));
}

static bool offends(const struct diagnosis *diagnosis, const struct crowd *crowd)
{
    return crowd->family && strings_contain(&diagnosis->offenders, crowd->name);
}

/* Not all of a family is guilty: the shell that started a dozen loops may also have started the victim. */
static void find_offenders(struct diagnosis *diagnosis)
{
    const struct host_process *culprit = focus_process(&diagnosis->focus, diagnosis->host);
    enum process_metric cause = symptoms[diagnosis->trouble].cause;
    crowds ranked = sample_ranked(&diagnosis->seen, cause);
    double heaviest = 0, all = 0, theirs = 0;
    vec_each(each, &ranked) {
        const struct crowd *crowd = *each;
        heaviest = MAX(heaviest, crowd->family ? crowd->amounts[cause] : 0);
        bool spawns = culprit && streq(crowd->name, culprit->identity->identity.name) &&
                      sample_rate(&diagnosis->seen, crowd->amounts[METRIC_FORKS]) >= 2;
        all += crowd->amounts[cause];
        if (crowd->family && (crowd->amounts[cause] >= heaviest * OFFENDING_PART || spawns)) {
            strings_add(&diagnosis->offenders, crowd->name);
            theirs += crowd->amounts[cause];
        }
    }
    free(ranked.at);
    if (diagnosis->focus.alone && culprit)
        strings_add(&diagnosis->offenders, culprit->identity->identity.name);
    diagnosis->load = sample_rate(&diagnosis->seen, theirs);
    diagnosis->share = diagnosis->focus.alone ? culprit != NULL : all > 0 ? theirs / all : 0;
    /* Those that write elsewhere take nothing from this file system, which the signal has allowed for. */
    if (diagnosis->trouble == TROUBLE_DISK_GROWTH && theirs > 0)
        diagnosis->share = MIN(theirs, diagnosis->seen.gauges[GAUGE_VOLUME]) /
                           MAX(theirs, diagnosis->seen.gauges[GAUGE_VOLUME]);
}

static bool may_be_victim(const struct diagnosis *diagnosis, const struct crowd *crowd)
{
    return !offends(diagnosis, crowd) || diagnosis->trouble == TROUBLE_PORTS;
}

static void find_victims(struct diagnosis *diagnosis)
{
    enum process_metric suffering = symptoms[diagnosis->trouble].suffering;
    crowds ranked = sample_ranked(&diagnosis->seen, suffering);
    double worst = 0;
    vec_each(each, &ranked) {
        if (!may_be_victim(diagnosis, *each) || (diagnosis->trouble == TROUBLE_LOCK && !(*each)->held_up))
            continue;
        worst = MAX(worst, (*each)->amounts[suffering]);
        if (diagnosis->victims.count < VICTIM_LIMIT && (*each)->amounts[suffering] >= worst / 10)
            strings_add(&diagnosis->victims, (*each)->name);
    }
    free(ranked.at);
}

static bool suffers(const struct diagnosis *diagnosis, const struct crowd *crowd)
{
    return may_be_victim(diagnosis, crowd) && strings_contain(&diagnosis->victims, crowd->name);
}

/* Whether the worst-off victim is scheduled against the offenders task by task, and not group by group. */
static bool shares_group(const struct diagnosis *diagnosis)
{
    const struct identity_fields *found[2] = {0};
    map_each(entry, &diagnosis->seen.crowds) {
        const struct crowd *crowd = entry->value;
        const strings *names =
            crowd->family && offends(diagnosis, crowd) ? &diagnosis->offenders : &diagnosis->victims;
        const struct host_process *process = host_find_process(diagnosis->host, crowd->pid)
                                                 ?: crowd->family
                                                    ? focus_process(&diagnosis->focus, diagnosis->host)
                                                    : NULL;
        if (process && names->count && streq(names->at[0], crowd->name))
            found[names == &diagnosis->victims] = &process->identity->identity;
    }
    const char *theirs = found[0] ? found[0]->scheduled ?: "" : "",
               *victims = found[1] ? found[1]->scheduled ?: "" : "";
    return !*theirs || !*victims || streq(theirs, victims);
}

struct harm diagnosis_measure(const struct diagnosis *diagnosis, const struct sample *sample)
{
    const struct symptom *symptom = &symptoms[diagnosis->trouble];
    double suffered = symptom->suffering ? 0 : MAX(sample->gauges[symptom->gauge], 0), work = 0;
    map_each(entry, &sample->crowds) {
        const struct crowd *crowd = entry->value;
        suffered += suffers(diagnosis, crowd) ? crowd->amounts[symptom->suffering] : 0;
        work += suffers(diagnosis, crowd) ? crowd->amounts[symptom->work] : 0;
    }
    double rate = sample_rate(sample, work);
    return (struct harm){!diagnosis->trouble   ? 0
                         : diagnosis->per_work ? suffered / 1000 / MAX(work / MIB, 0.01)
                                               : sample_rate(sample, suffered) / symptom->scale,
                         rate >= (symptom->work == METRIC_DISK ? VISIBLE_DISK : VISIBLE_CPU) ? rate : 0};
}

/* From what the victims did over the last minute or so. The fault is in that too, which errs towards leaving
 * things alone. */
static double usual_blocking(const struct diagnosis *diagnosis)
{
    double blocked = 0, moved = 0;
    map_each(entry, &diagnosis->host->processes) {
        const struct host_process *process = entry->value;
        bool victim = strings_contain(&diagnosis->victims, process->identity->identity.name);
        blocked += victim ? process->usual[METRIC_BLOCKING] : 0;
        moved += victim ? process->usual[METRIC_DISK] : 0;
    }
    return moved > 0 ? blocked / 1000 / (moved / MIB) : 0;
}

void diagnosis_rebase(struct diagnosis *diagnosis, struct harm harm)
{
    vec_each(candidate, &diagnosis->candidates)
        candidate->predicted *= harm.figure / MAX(diagnosis->harm.figure, 1);
    diagnosis->harm = harm;
}

void diagnosis_conclude(struct diagnosis *diagnosis)
{
    if (diagnosis->trouble == TROUBLE_MEMORY && diagnosis->seen.full_cgroup)
        diagnosis->trouble = TROUBLE_MEMORY_LIMIT;
    find_offenders(diagnosis);
    find_victims(diagnosis);
    diagnosis->same_group = shares_group(diagnosis);
    /* One that reads as fast as it can is blocked all the time, however well the disk serves it. */
    map_each(entry, &diagnosis->seen.crowds)
        diagnosis->per_work |= diagnosis->trouble == TROUBLE_DISK && suffers(diagnosis, entry->value) &&
                               ((const struct crowd *)entry->value)->amounts[METRIC_DISK] > 0;
    diagnosis->harm = diagnosis_measure(diagnosis, &diagnosis->seen);
    diagnosis->usual = diagnosis->per_work ? usual_blocking(diagnosis) : 0;
    diagnosis_simulate(diagnosis);
}

const char *diagnosis_unit(const struct diagnosis *diagnosis)
{
    return diagnosis->per_work ? "microseconds blocked for each MB" : symptoms[diagnosis->trouble].unit;
}

/* One that waited for a lock may well have done its job and gone. */
bool diagnosis_lost_victims(const struct diagnosis *diagnosis)
{
    map_each(entry, &diagnosis->host->processes) {
        const struct host_process *process = entry->value;
        if (!process->gone_at && strings_contain(&diagnosis->victims, process->identity->identity.name))
            return false;
    }
    return symptoms[diagnosis->trouble].work;
}

struct order diagnosis_order(const struct diagnosis *diagnosis)
{
    const struct sample *seen = &diagnosis->seen;
    const struct pulse_fields *pulse = &diagnosis->host->pulse;
    double used = sample_rate(seen, seen->gauges[GAUGE_CGROUP_CPU]) / SECOND;
    return (struct order){.culprit = diagnosis->focus.culprit,
                          .subject = diagnosis->trouble == TROUBLE_MEMORY_LIMIT
                                         ? seen->full_cgroup
                                         : diagnosis->signal->signal.subject,
                          .cpus = pulse->cpus,
                          .available = pulse->available,
                          .cpus_wanted = used + sample_rate(seen, seen->gauges[GAUGE_THROTTLED]) / SECOND,
                          .cpus_idle = used + (1 - sample_rate(seen, seen->host_metrics[HOST_METRIC_BUSY])) *
                                                  (double)pulse->cpus,
                          .disk_rate = diagnosis->load};
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    free(diagnosis->signal);
    sample_cleanup(&diagnosis->seen);
    strings_cleanup(&diagnosis->offenders);
    strings_cleanup(&diagnosis->victims);
    vec_each(candidate, &diagnosis->candidates) {
        free(candidate->obstacle);
        free(candidate->words);
    }
    free(diagnosis->candidates.at);
    free(diagnosis);
}
