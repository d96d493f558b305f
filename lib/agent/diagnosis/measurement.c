#include "agent/diagnosis/sample.h"

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define CROWD_LIMIT 100000

const struct host_process *focus_process(const struct focus *focus, const struct host *host)
{
    const struct host_process *process = focus->culprit ? host_find_process(host, focus->culprit) : NULL;
    return process && process->identity->identity.started == focus->started ? process : NULL;
}

bool focus_includes(const struct focus *focus, const struct host *host, const struct host_process *process)
{
    const struct host_process *culprit = focus_process(focus, host);
    return focus->alone ? process == culprit : descends_from(host, process, culprit);
}

static void add_process(struct sample *sample, const struct host *host, const struct focus *focus,
                        const struct host_process *process)
{
    bool family = focus_includes(focus, host, process);
    AUTO_FREE char *key = xprintf("%d%s", family, process->identity->identity.name);
    double amounts[METRIC_COUNT];
    if (sample->crowds.entries.count >= CROWD_LIMIT && !map_get(&sample->crowds, bytes_of(key)))
        return;
    struct map_entry *entry = map_put(&sample->crowds, bytes_of(key));
    struct crowd *crowd = entry->value = entry->value ?: NEW(struct crowd);
    host_process_amounts(process, host->pulse.interval, amounts);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        crowd->amounts[i] += amounts[i];
    crowd->name = entry->key + 1;
    crowd->family = family;
    crowd->held_up |= focus->culprit && process->load->load.blocker == focus->culprit;
    crowd->present++;
    crowd->count = MAX(crowd->count, crowd->present);
    double busy = amounts[METRIC_DEMAND] + amounts[METRIC_BLOCKING];
    if (busy >= crowd->busiest) {
        crowd->busiest = busy;
        crowd->pid = process->identity->pid;
    }
}

static void add_level(struct sample *sample, enum gauge gauge, double level)
{
    sample->gauges[gauge] += sample->levels[gauge] > 0 && level > 0 ? level - sample->levels[gauge] : 0;
    sample->levels[gauge] = level;
}

static void add_cgroup(struct sample *sample, const struct focus *focus, const struct host_process *culprit,
                       const struct cgroup_fields *group)
{
    if (focus->cgroup && streq(group->path, focus->cgroup)) {
        sample->gauges[GAUGE_THROTTLED] += (double)group->throttled;
        sample->gauges[GAUGE_CGROUP_CPU] += (double)group->cpu;
    }
    if (!culprit || !path_below(culprit->identity->identity.cgroup ?: "", group->path))
        return;
    if (streq(group->path, culprit->identity->identity.cgroup ?: ""))
        sample->gauges[GAUGE_CGROUP_STALL] += (double)group->memory_stall;
    if (group->memory_limit && group->memory >= group->memory_limit / 10 * 9)
        replace_string(&sample->full_cgroup, xstrdup(group->path));
}

void sample_add(struct sample *sample, const struct host *host, const struct focus *focus)
{
    const struct host_process *culprit = focus_process(focus, host);
    const struct volume *volume = focus->volume ? map_get(&host->volumes, bytes_of(focus->volume)) : NULL;
    double seconds = (double)host->pulse.interval / SECOND, values[HOST_METRIC_COUNT];
    sample->seconds += seconds;
    sample->intervals++;
    host_metrics_read(&host->pulse, values);
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        sample->host_metrics[i] += values[i] * seconds;
    map_each(entry, &sample->crowds)
        ((struct crowd *)entry->value)->present = 0;
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        if (process->load && !process->identity->identity.kernel)
            add_process(sample, host, focus, process);
    }
    vec_each(event, &host->current)
        if ((*event)->type == EVENT_CGROUP)
            add_cgroup(sample, focus, culprit, &(*event)->cgroup);
    sample->gauges[GAUGE_OVERFLOWS] += (double)host->pulse.overflows;
    add_level(sample, GAUGE_RESIDENT, culprit ? (double)culprit->resident : 0);
    add_level(sample, GAUGE_DESCRIPTORS, culprit ? (double)culprit->fds : 0);
    add_level(sample, GAUGE_VOLUME, volume ? (double)(volume->size - volume->free) : 0);
}

void sample_fade(struct sample *sample, double factor)
{
    sample->seconds *= factor;
    for (size_t i = 0; i < HOST_METRIC_COUNT; i++)
        sample->host_metrics[i] *= factor;
    for (size_t i = sample->crowds.entries.count; i--;) {
        struct crowd *crowd = sample->crowds.entries.at[i].value;
        double left = 0;
        for (size_t k = 0; k < METRIC_COUNT; k++)
            left += crowd->amounts[k] *= factor;
        crowd->busiest *= factor;
        crowd->count = crowd->present ?: crowd->count;
        AUTO_FREE char *key = left < 1 ? xstrdup(sample->crowds.entries.at[i].key) : NULL;
        if (key)
            free(map_remove(&sample->crowds, bytes_of(key)));
    }
}

void sample_cleanup(struct sample *sample)
{
    map_cleanup(&sample->crowds);
    free(sample->full_cgroup);
    *sample = (struct sample){0};
}

static int by_metric(const void *left, const void *right, void *metric)
{
    const struct crowd *a = *(const struct crowd *const *)left, *b = *(const struct crowd *const *)right;
    return COMPARE(b->amounts[*(enum process_metric *)metric], a->amounts[*(enum process_metric *)metric]) ?: strcmp(a->name, b->name) ?: COMPARE(a->family, b->family);
}

crowds sample_ranked(const struct sample *sample, enum process_metric metric)
{
    crowds found = {0};
    map_each(entry, &sample->crowds)
        if (((const struct crowd *)entry->value)->amounts[metric] > 0)
            vec_push(&found, entry->value);
    if (found.count)
        qsort_r(found.at, found.count, sizeof(*found.at), by_metric, &metric);
    return found;
}

void crowd_name(struct buf *out, const struct crowd *crowd)
{
    text_word(out, crowd->name);
    if (crowd->count > 1)
        buf_printf(out, " (%u processes, the busiest pid %u)", crowd->count, crowd->pid);
    else
        buf_printf(out, " (pid %u)", crowd->pid);
}
