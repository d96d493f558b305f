/* Sums telemetry into a measurement. Grouping by name lets many short-lived processes count as one load. */
#include "agent/diagnosis/measurement.h"

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define GROUP_LIMIT 100000

const struct host_process *focus_process(const struct focus *focus, const struct host *host)
{
    const struct host_process *process = focus->culprit ? host_find_process(host, focus->culprit) : NULL;
    return process && process->identity->identity.started == focus->started ? process : NULL;
}

bool focus_includes(const struct focus *focus, const struct host *host, const struct host_process *process)
{
    const struct host_process *culprit = focus_process(focus, host);
    return focus->culprit_only ? process == culprit : descends_from(host, process, culprit);
}

/* Returns NULL if there are too many groups. The key is one digit for in_culprit_tree, then its name. */
static struct comm_group *find_or_add_group(struct measurement *measurement, const char *name,
                                            bool in_culprit_tree)
{
    AUTO_FREE char *key = xprintf("%d%s", in_culprit_tree, name);
    struct comm_group *group = map_get(&measurement->groups, bytes_of(key));
    if (group || measurement->groups.entries.count >= GROUP_LIMIT)
        return group;

    struct map_entry *entry = map_put(&measurement->groups, bytes_of(key));
    group = NEW(struct comm_group);
    group->name = entry->key + 1;
    group->in_culprit_tree = in_culprit_tree;
    entry->value = group;
    return group;
}

static void add_process(struct measurement *measurement, const struct host *host, const struct focus *focus,
                        const struct host_process *process)
{
    struct comm_group *group = find_or_add_group(measurement, process->identity->identity.name,
                                                 focus_includes(focus, host, process));
    if (!group)
        return;

    double amounts[METRIC_COUNT];
    host_process_amounts(process, host->pulse.interval, amounts);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        group->amounts[i] += amounts[i];

    if (focus->culprit && process->load->load.blocker == focus->culprit)
        group->blocked_by_culprit = true;
    group->latest_count++;
    group->peak_count = MAX(group->peak_count, group->latest_count);

    double busy_time = amounts[METRIC_DEMAND] + amounts[METRIC_BLOCKING];
    if (busy_time >= group->busiest_time) {
        group->busiest_time = busy_time;
        group->busiest_pid = process->identity->pid;
    }
}

/* A `level` of 0 means that there is no reading. */
static void add_growth(struct measurement *measurement, enum gauge gauge, double level)
{
    if (measurement->last_levels[gauge] > 0 && level > 0)
        measurement->gauges[gauge] += level - measurement->last_levels[gauge];
    measurement->last_levels[gauge] = level;
}

/* A cgroup counts as full from nine tenths of its memory limit. */
static bool is_at_memory_limit(const struct cgroup_fields *cgroup)
{
    return cgroup->memory_limit && cgroup->memory >= cgroup->memory_limit / 10 * 9;
}

static void add_cgroup(struct measurement *measurement, const struct focus *focus,
                       const struct host_process *culprit, const struct cgroup_fields *cgroup)
{
    if (focus->cgroup && streq(cgroup->path, focus->cgroup)) {
        measurement->gauges[GAUGE_THROTTLED] += (double)cgroup->throttled;
        measurement->gauges[GAUGE_CGROUP_CPU] += (double)cgroup->cpu;
    }
    if (!culprit)
        return;

    const char *culprit_cgroup = culprit->identity->identity.cgroup ?: "";
    if (!path_below(culprit_cgroup, cgroup->path))
        return;
    if (streq(cgroup->path, culprit_cgroup))
        measurement->gauges[GAUGE_CGROUP_STALL] += (double)cgroup->memory_stall;
    if (is_at_memory_limit(cgroup))
        replace_string(&measurement->full_cgroup, xstrdup(cgroup->path));
}

void measurement_add_interval(struct measurement *measurement, const struct host *host,
                              const struct focus *focus)
{
    double seconds = (double)host->pulse.interval / SECOND;
    measurement->seconds += seconds;
    measurement->intervals++;

    double values[HOST_METRIC_COUNT];
    host_metrics_read(&host->pulse, values);
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        measurement->host_metrics[i] += values[i] * seconds;
    measurement->gauges[GAUGE_OVERFLOWS] += (double)host->pulse.overflows;

    map_each(entry, &measurement->groups) {
        struct comm_group *group = entry->value;
        group->latest_count = 0;
    }
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (process->load && !process->identity->identity.kernel)
            add_process(measurement, host, focus, process);
    }

    const struct host_process *culprit = focus_process(focus, host);
    vec_each(event, &host->current)
        if ((*event)->type == EVENT_CGROUP)
            add_cgroup(measurement, focus, culprit, &(*event)->cgroup);

    const struct volume *volume = focus->volume ? map_get(&host->volumes, bytes_of(focus->volume)) : NULL;
    add_growth(measurement, GAUGE_RESIDENT, culprit ? (double)culprit->resident : 0);
    add_growth(measurement, GAUGE_DESCRIPTORS, culprit ? (double)culprit->fds : 0);
    add_growth(measurement, GAUGE_VOLUME, volume ? (double)(volume->size - volume->free) : 0);
}

/* Returns the sum of the amounts that are left. */
static double decay_group(struct comm_group *group, double factor)
{
    double total = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        group->amounts[i] *= factor;
        total += group->amounts[i];
    }

    group->busiest_time *= factor;
    if (group->latest_count)
        group->peak_count = group->latest_count;
    return total;
}

void measurement_decay(struct measurement *measurement, double factor)
{
    measurement->seconds *= factor;
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        measurement->host_metrics[i] *= factor;

    /* This goes backwards, because removing an entry moves a later one into its place. */
    for (size_t i = measurement->groups.entries.count; i--;) {
        const struct map_entry *entry = &measurement->groups.entries.at[i];
        if (decay_group(entry->value, factor) < 1) {
            AUTO_FREE char *key = xstrdup(entry->key);
            free(map_remove(&measurement->groups, bytes_of(key)));
        }
    }
}

void measurement_cleanup(struct measurement *measurement)
{
    map_cleanup(&measurement->groups);
    free(measurement->full_cgroup);
    *measurement = (struct measurement){0};
}

static int greatest_first(const void *left, const void *right, void *argument)
{
    const struct comm_group *a = *(const struct comm_group *const *)left;
    const struct comm_group *b = *(const struct comm_group *const *)right;
    enum process_metric metric = *(enum process_metric *)argument;

    int order = COMPARE(b->amounts[metric], a->amounts[metric]);
    if (!order)
        order = strcmp(a->name, b->name);
    return order ?: COMPARE(a->in_culprit_tree, b->in_culprit_tree);
}

comm_groups measurement_ranked(const struct measurement *measurement, enum process_metric metric)
{
    comm_groups ranked = {0};
    map_each(entry, &measurement->groups) {
        const struct comm_group *group = entry->value;
        if (group->amounts[metric] > 0)
            vec_push(&ranked, group);
    }

    if (ranked.count)
        qsort_r(ranked.at, ranked.count, sizeof(*ranked.at), greatest_first, &metric);
    return ranked;
}

void format_comm_group(struct buf *out, const struct comm_group *group)
{
    text_word(out, group->name);
    if (group->peak_count > 1)
        buf_printf(out, " (%u processes, the busiest pid %u)", group->peak_count, group->busiest_pid);
    else
        buf_printf(out, " (pid %u)", group->busiest_pid);
}
