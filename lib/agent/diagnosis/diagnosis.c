/* Finds the offenders, the victims and the harm in a measurement. */
#include "agent/diagnosis/diagnosis.h"

#include "agent/diagnosis/symptoms.h"
#include "base/units.h"

#define VICTIM_LIMIT 5
/* A name in the culprit's tree is an offender if it bears this fraction of the heaviest one's load. */
#define OFFENDER_FRACTION (1.0 / 3)
/* The culprit's own name is also an offender if it forks so many times a second. */
#define OFFENDER_FORK_RATE 2
/* A name is a victim if the worst-off one suffers at most so many times as much. */
#define VICTIM_RATIO 10
/* Below these amounts a second, ks-watch does not report a process in every interval. */
#define VISIBLE_CPU (0.05 * SECOND)
#define VISIBLE_DISK (1.0 * MIB)
#define SHORTEST_GROWTH_WINDOW (3 * SECOND)
#define LONGEST_GROWTH_WINDOW MINUTE
/* A window is long enough for a leak to gain so many units of its signal's trend. */
#define MEMORY_GROWTH_STEPS 1
#define DESCRIPTOR_GROWTH_STEPS 4
#define NANOSECONDS_PER_MICROSECOND 1000
#define MIN_MEGABYTES 0.01 /* keeps the harm for each MB finite */

struct diagnosis *diagnosis_new(const struct event *event, const struct host *host)
{
    struct diagnosis *diagnosis = NEW(struct diagnosis);
    diagnosis->signal = event_clone(event);
    diagnosis->host = host;

    const struct signal_fields *signal = &diagnosis->signal->signal;
    diagnosis->problem = problem_of_signal(signal);
    diagnosis->focus = (struct focus){.culprit = event->pid,
                                      .started = signal->started,
                                      .culprit_only = symptoms[diagnosis->problem].load_metric == METRIC_NONE,
                                      .cgroup = signal->subject,
                                      .volume = signal->subject};
    return diagnosis;
}

int64_t diagnosis_window(const struct diagnosis *diagnosis, int64_t window)
{
    if (diagnosis->problem == PROBLEM_OTHER)
        return 0;
    if (!problem_is_growth(diagnosis->problem))
        return window;

    /* ks-watch reads sizes and counts once a second, and reports one only when it has moved by a step. So
     * growth needs a longer window, and a slow leak a longer one still. */
    window = MAX(window, SHORTEST_GROWTH_WINDOW);
    if (diagnosis->problem == PROBLEM_DISK_GROWTH)
        return window;

    int64_t gain_per_minute = MAX(diagnosis->signal->signal.trend, 1);
    int64_t steps =
        diagnosis->problem == PROBLEM_MEMORY_GROWTH ? MEMORY_GROWTH_STEPS : DESCRIPTOR_GROWTH_STEPS;
    return MAX(window, MIN(steps * MINUTE / gain_per_minute, LONGEST_GROWTH_WINDOW));
}

bool diagnosis_is_offender(const struct diagnosis *diagnosis, const struct comm_group *group)
{
    return group->in_culprit_tree && strings_contain(&diagnosis->offenders, group->name);
}

static bool is_forking_culprit(const struct diagnosis *diagnosis, const struct comm_group *group)
{
    const struct host_process *culprit = focus_process(&diagnosis->focus, diagnosis->host);
    return culprit && streq(group->name, culprit->identity->identity.name) &&
           measurement_rate(&diagnosis->measured, group->amounts[METRIC_FORKS]) >= OFFENDER_FORK_RATE;
}

/* Not every process in the culprit's tree is an offender: the shell that started a dozen busy loops may also
 * have started the victim. */
static void find_offenders(struct diagnosis *diagnosis)
{
    enum process_metric metric = symptoms[diagnosis->problem].load_metric;
    AUTO(comm_groups) comm_groups ranked = measurement_ranked(&diagnosis->measured, metric);
    double heaviest = 0, total_load = 0, offender_load = 0;
    vec_each(each, &ranked) {
        const struct comm_group *group = *each;
        double load = group->amounts[metric];
        total_load += load;
        if (!group->in_culprit_tree)
            continue;

        heaviest = MAX(heaviest, load);
        if (load >= heaviest * OFFENDER_FRACTION || is_forking_culprit(diagnosis, group)) {
            strings_add(&diagnosis->offenders, group->name);
            offender_load += load;
        }
    }
    diagnosis->load = measurement_rate(&diagnosis->measured, offender_load);

    if (diagnosis->focus.culprit_only) {
        const struct host_process *culprit = focus_process(&diagnosis->focus, diagnosis->host);
        if (culprit)
            strings_add(&diagnosis->offenders, culprit->identity->identity.name);
        diagnosis->share = culprit ? 1 : 0;
    } else if (diagnosis->problem == PROBLEM_DISK_GROWTH && offender_load > 0) {
        /* total_load includes writes to other file systems. So the share is how well the offenders' writes
         * match the growth of this one, which is also how the signal chose its culprit. */
        double growth = diagnosis->measured.gauges[GAUGE_VOLUME];
        diagnosis->share = MIN(offender_load, growth) / MAX(offender_load, growth);
    } else {
        diagnosis->share = total_load > 0 ? offender_load / total_load : 0;
    }
}

/* A process that uses up the local ports has its own connects refused too. */
static bool may_be_victim(const struct diagnosis *diagnosis, const struct comm_group *group)
{
    return !diagnosis_is_offender(diagnosis, group) || diagnosis->problem == PROBLEM_PORTS;
}

static bool is_victim(const struct diagnosis *diagnosis, const struct comm_group *group)
{
    return may_be_victim(diagnosis, group) && strings_contain(&diagnosis->victims, group->name);
}

static void find_victims(struct diagnosis *diagnosis)
{
    enum process_metric metric = symptoms[diagnosis->problem].harm_metric;
    AUTO(comm_groups) comm_groups ranked = measurement_ranked(&diagnosis->measured, metric);
    double worst = 0;
    vec_each(each, &ranked) {
        const struct comm_group *group = *each;
        if (!may_be_victim(diagnosis, group))
            continue;
        if (diagnosis->problem == PROBLEM_LOCK && !group->blocked_by_culprit)
            continue;

        worst = MAX(worst, group->amounts[metric]);
        if (diagnosis->victims.count < VICTIM_LIMIT && group->amounts[metric] >= worst / VICTIM_RATIO)
            strings_add(&diagnosis->victims, group->name);
    }
}

static bool is_first_of(const strings *names, const char *name)
{
    return names->count && streq(names->at[0], name);
}

/* Whether the heaviest offender and the worst-off victim are in the same scheduling group. They are assumed
 * to be if the group of either is not known. */
static bool in_same_scheduling_group(const struct diagnosis *diagnosis)
{
    const char *offender_group = "", *victim_group = "";
    map_each(entry, &diagnosis->measured.groups) {
        const struct comm_group *group = entry->value;
        const struct host_process *process = host_find_process(diagnosis->host, group->busiest_pid);
        if (!process && group->in_culprit_tree)
            process = focus_process(&diagnosis->focus, diagnosis->host);
        if (!process)
            continue;

        const char *scheduling_group = process->identity->identity.scheduled ?: "";
        if (diagnosis_is_offender(diagnosis, group)) {
            if (is_first_of(&diagnosis->offenders, group->name))
                offender_group = scheduling_group;
        } else if (is_first_of(&diagnosis->victims, group->name)) {
            victim_group = scheduling_group;
        }
    }
    return !*offender_group || !*victim_group || streq(offender_group, victim_group);
}

static double sum_over_victims(const struct diagnosis *diagnosis, const struct measurement *measurement,
                               enum process_metric metric)
{
    double sum = 0;
    map_each(entry, &measurement->groups) {
        const struct comm_group *group = entry->value;
        if (is_victim(diagnosis, group))
            sum += group->amounts[metric];
    }
    return sum;
}

struct harm diagnosis_harm_in(const struct diagnosis *diagnosis, const struct measurement *measurement)
{
    const struct symptom *symptom = &symptoms[diagnosis->problem];
    double work = sum_over_victims(diagnosis, measurement, symptom->work_metric);
    double suffered = symptom->harm_metric == METRIC_NONE
                          ? MAX(measurement->gauges[symptom->harm_gauge], 0)
                          : sum_over_victims(diagnosis, measurement, symptom->harm_metric);

    struct harm harm = {0};
    if (diagnosis->harm_per_megabyte)
        harm.figure = suffered / NANOSECONDS_PER_MICROSECOND / MAX(work / MIB, MIN_MEGABYTES);
    else if (diagnosis->problem != PROBLEM_OTHER)
        harm.figure = measurement_rate(measurement, suffered) / symptom->unit_size;

    double throughput = measurement_rate(measurement, work);
    if (throughput >= (symptom->work_metric == METRIC_DISK ? VISIBLE_DISK : VISIBLE_CPU))
        harm.throughput = throughput;
    return harm;
}

/* Returns the victims' microseconds blocked for each MB over the last minute or so. That minute includes the
 * problem itself, so the result errs on the high side, which makes a further action less likely. */
static double baseline_per_megabyte(const struct diagnosis *diagnosis)
{
    double blocked = 0, moved = 0;
    map_each(entry, &diagnosis->host->processes) {
        const struct host_process *process = entry->value;
        if (strings_contain(&diagnosis->victims, process->identity->identity.name)) {
            blocked += process->usual[METRIC_BLOCKING];
            moved += process->usual[METRIC_DISK];
        }
    }
    return moved > 0 ? blocked / NANOSECONDS_PER_MICROSECOND / (moved / MIB) : 0;
}

void diagnosis_update_harm(struct diagnosis *diagnosis, struct harm harm)
{
    vec_each(candidate, &diagnosis->candidates)
        candidate->predicted *= harm.figure / MAX(diagnosis->harm.figure, 1);
    diagnosis->harm = harm;
}

void diagnosis_conclude(struct diagnosis *diagnosis)
{
    if (diagnosis->problem == PROBLEM_MEMORY && diagnosis->measured.full_cgroup)
        diagnosis->problem = PROBLEM_MEMORY_LIMIT;

    find_offenders(diagnosis);
    find_victims(diagnosis);
    diagnosis->same_scheduling_group = in_same_scheduling_group(diagnosis);

    /* A victim that reads as fast as it can is blocked all the time, however well the disk serves it. Its
     * blocked time shows the harm only in relation to the bytes that it has moved. */
    diagnosis->harm_per_megabyte = diagnosis->problem == PROBLEM_DISK &&
                                   sum_over_victims(diagnosis, &diagnosis->measured, METRIC_DISK) > 0;
    diagnosis->harm = diagnosis_harm_in(diagnosis, &diagnosis->measured);
    diagnosis->baseline = diagnosis->harm_per_megabyte ? baseline_per_megabyte(diagnosis) : 0;
}

const char *diagnosis_unit(const struct diagnosis *diagnosis)
{
    return diagnosis->harm_per_megabyte ? "microseconds blocked for each MB"
                                        : symptoms[diagnosis->problem].unit;
}

bool diagnosis_victims_ended(const struct diagnosis *diagnosis)
{
    /* Without a work metric an exit means nothing: a process that waited for a lock may have got it, done its
     * job and gone. */
    if (symptoms[diagnosis->problem].work_metric == METRIC_NONE)
        return false;

    map_each(entry, &diagnosis->host->processes) {
        const struct host_process *process = entry->value;
        if (!process->gone_at && strings_contain(&diagnosis->victims, process->identity->identity.name))
            return false;
    }
    return true;
}

struct plan_input diagnosis_plan_input(const struct diagnosis *diagnosis)
{
    const struct measurement *measured = &diagnosis->measured;
    const struct pulse_fields *pulse = &diagnosis->host->pulse;
    double cpus_used = measurement_rate(measured, measured->gauges[GAUGE_CGROUP_CPU]) / SECOND;
    double cpus_throttled = measurement_rate(measured, measured->gauges[GAUGE_THROTTLED]) / SECOND;
    double idle_fraction = 1 - measurement_rate(measured, measured->host_metrics[HOST_METRIC_BUSY]);
    bool at_memory_limit = diagnosis->problem == PROBLEM_MEMORY_LIMIT;

    return (struct plan_input){
        .culprit = diagnosis->focus.culprit,
        .subject = at_memory_limit ? measured->full_cgroup : diagnosis->signal->signal.subject,
        .host_cpus = pulse->cpus,
        .available_memory = pulse->available,
        .cpus_wanted = cpus_used + cpus_throttled,
        .cpus_available = cpus_used + idle_fraction * (double)pulse->cpus,
        .disk_rate = diagnosis->load,
    };
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;

    free(diagnosis->signal);
    measurement_cleanup(&diagnosis->measured);
    strings_cleanup(&diagnosis->offenders);
    strings_cleanup(&diagnosis->victims);
    vec_each(candidate, &diagnosis->candidates) {
        free(candidate->obstacle);
        free(candidate->description);
    }
    free(diagnosis->candidates.at);
    free(diagnosis);
}
