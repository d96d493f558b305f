#include "agent/diagnosis/sample.h"

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define CROWD_LIMIT 100000

const struct actor *focus_actor(const struct focus *focus, const struct host *host)
{
    const struct actor *actor = focus->culprit ? host_actor(host, focus->culprit) : NULL;
    return actor && actor->identity->identity.started == focus->started ? actor : NULL;
}

bool focus_includes(const struct focus *focus, const struct host *host, const struct actor *actor)
{
    const struct actor *culprit = focus_actor(focus, host);
    return focus->alone ? actor == culprit : descends_from(host, actor, culprit);
}

static void add_actor(struct sample *sample, const struct host *host, const struct focus *focus,
                      const struct actor *actor)
{
    bool family = focus_includes(focus, host, actor);
    CLEANUP(heap) char *key = xprintf("%d%s", family, actor->identity->identity.name);
    double amounts[BURDEN_COUNT];
    if (sample->crowds.entries.count >= CROWD_LIMIT && !map_get(&sample->crowds, bytes_of(key)))
        return;
    struct map_entry *entry = map_put(&sample->crowds, bytes_of(key));
    struct crowd *crowd = entry->value = entry->value ?: NEW(struct crowd);
    actor_amounts(actor, host->pulse.interval, amounts);
    for (size_t i = 0; i < BURDEN_COUNT; i++)
        crowd->amounts[i] += amounts[i];
    crowd->name = entry->key + 1;
    crowd->family = family;
    crowd->held_up |= focus->culprit && actor->load->load.blocker == focus->culprit;
    crowd->present++;
    crowd->count = MAX(crowd->count, crowd->present);
    double busy = amounts[BURDEN_DEMAND] + amounts[BURDEN_BLOCKING];
    if (busy >= crowd->busiest) {
        crowd->busiest = busy;
        crowd->pid = actor->identity->pid;
    }
}

static void add_level(struct sample *sample, enum gauge gauge, double level)
{
    sample->gauges[gauge] += sample->levels[gauge] > 0 && level > 0 ? level - sample->levels[gauge] : 0;
    sample->levels[gauge] = level;
}

static void add_cgroup(struct sample *sample, const struct focus *focus, const struct actor *culprit,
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
    const struct actor *culprit = focus_actor(focus, host);
    const struct volume *volume = focus->volume ? map_get(&host->volumes, bytes_of(focus->volume)) : NULL;
    double seconds = (double)host->pulse.interval / SECOND, values[VITAL_COUNT];
    sample->seconds += seconds;
    sample->intervals++;
    vitals_read(&host->pulse, values);
    for (size_t i = 0; i < VITAL_COUNT; i++)
        sample->vitals[i] += values[i] * seconds;
    map_each(entry, &sample->crowds)
        ((struct crowd *)entry->value)->present = 0;
    map_each(entry, &host->actors) {
        const struct actor *actor = entry->value;
        if (actor->load && !actor->identity->identity.kernel)
            add_actor(sample, host, focus, actor);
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
    for (size_t i = 0; i < VITAL_COUNT; i++)
        sample->vitals[i] *= factor;
    for (size_t i = sample->crowds.entries.count; i--;) {
        struct crowd *crowd = sample->crowds.entries.at[i].value;
        double left = 0;
        for (size_t k = 0; k < BURDEN_COUNT; k++)
            left += crowd->amounts[k] *= factor;
        crowd->busiest *= factor;
        crowd->count = crowd->present ?: crowd->count;
        CLEANUP(heap) char *key = left < 1 ? xstrdup(sample->crowds.entries.at[i].key) : NULL;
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

static int by_burden(const void *left, const void *right, void *burden)
{
    const struct crowd *a = *(const struct crowd *const *)left, *b = *(const struct crowd *const *)right;
    return COMPARE(b->amounts[*(enum burden *)burden], a->amounts[*(enum burden *)burden]) ?: strcmp(a->name, b->name) ?: COMPARE(a->family, b->family);
}

crowds sample_ranked(const struct sample *sample, enum burden burden)
{
    crowds found = {0};
    map_each(entry, &sample->crowds)
        if (((const struct crowd *)entry->value)->amounts[burden] > 0)
            vec_push(&found, entry->value);
    if (found.count)
        qsort_r(found.at, found.count, sizeof(*found.at), by_burden, &burden);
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
