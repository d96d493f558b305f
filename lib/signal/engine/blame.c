/* Who is behind a load: one process, or the parent of many that are alike. */
#include "signal/engine/host.h"

#include "base/path.h"

#define DEPTH_LIMIT 64
#define VICTIM_LIMIT 5
/* What a process has long been doing did not cause what is new, so most of that is taken off. */
#define HABIT_DISCOUNT 0.8

struct family {
    const struct host_process *head;
    double own, total;
    struct family *parent, *heaviest;
    unsigned alike; /* children that carry a good part of the heaviest's load, under its name */
};

/* Init and the parent of kernel threads are everyone's ancestors, and so say nothing. */
static const struct host_process *parent_of(const struct host *host, const struct host_process *process)
{
    const struct host_process *parent = process->identity->identity.ppid > 1
                                            ? host_find_process(host, process->identity->identity.ppid)
                                            : NULL;
    return parent && parent != process && !parent->identity->identity.kernel &&
                   parent->identity->identity.started <= process->identity->identity.started
               ? parent
               : NULL;
}

static bool is_eligible(const struct host_process *process, const char *cgroup)
{
    return !process->identity->identity.kernel &&
           (!cgroup || path_below(process->identity->identity.cgroup, cgroup));
}

static double weight(const struct host_process *process, enum process_metric metric, double rate)
{
    double now = process->now[metric];
    if (rate > 0) {
        double likeness = MIN(now, rate) / MAX(now, rate);
        return likeness * likeness;
    }
    return MAX(now - HABIT_DISCOUNT * process->usual[metric], 0);
}

static struct family *family_of(struct map *families, const struct host_process *process)
{
    struct family *family = map_make(families, KEY(process->identity->pid), sizeof(*family));
    family->head = process;
    return family;
}

static const char *name_of(const struct family *family)
{
    return family->head->identity->identity.name;
}

/* From the heaviest family down, for as long as one child is the matter and not the many. */
static const struct family *descend(const struct family *family)
{
    for (int depth = 0; family->heaviest && depth < DEPTH_LIMIT; depth++) {
        bool spread =
            family->alike >= 3 || (family->alike == 2 && streq(name_of(family), name_of(family->heaviest)));
        if (family->own >= family->heaviest->total || spread || family->heaviest->head->gone_at)
            break;
        family = family->heaviest;
    }
    return family;
}

struct suspect blame(const struct host *host, enum process_metric metric, const char *cgroup, double rate)
{
    AUTO(map) struct map families = {0};
    struct family everyone = {0};
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        double own = is_eligible(process, cgroup) ? weight(process, metric, rate) : 0;
        if (own <= 0)
            continue;
        struct family *family = family_of(&families, process);
        family->own = own;
        everyone.total += own;
        for (int depth = 0; family != &everyone && depth < DEPTH_LIMIT; depth++, family = family->parent) {
            const struct host_process *parent = parent_of(host, family->head);
            family->total += own;
            family->parent = parent ? family_of(&families, parent) : &everyone;
        }
    }
    map_each(entry, &families) {
        struct family *family = entry->value, *parent = family->parent;
        if (parent && (!parent->heaviest || family->total > parent->heaviest->total))
            parent->heaviest = family;
    }
    map_each(entry, &families) {
        const struct family *family = entry->value,
                            *heaviest = family->parent ? family->parent->heaviest : NULL;
        if (heaviest && family->total >= heaviest->total / 4 && streq(name_of(family), name_of(heaviest)))
            family->parent->alike++;
    }
    const struct family *found = everyone.heaviest ? descend(everyone.heaviest) : NULL;
    return found ? (struct suspect){found->head, (unsigned)(100 * found->total / everyone.total + 0.5)}
                 : (struct suspect){0};
}

bool descends_from(const struct host *host, const struct host_process *process,
                   const struct host_process *ancestor)
{
    for (int depth = 0; process && process != ancestor && depth < DEPTH_LIMIT; depth++)
        process = parent_of(host, process);
    return process && process == ancestor;
}

void list_victims(const struct host *host, enum process_metric harm, const struct host_process *culprit,
                  const char *cgroup, struct buf *list)
{
    const struct host_process *worst[VICTIM_LIMIT + 1] = {0};
    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        size_t rank = VICTIM_LIMIT;
        if (process->now[harm] < 1 || process->gone_at || !is_eligible(process, cgroup) ||
            descends_from(host, process, culprit))
            continue;
        for (; rank && (!worst[rank - 1] || worst[rank - 1]->now[harm] < process->now[harm]); rank--)
            worst[rank] = worst[rank - 1];
        worst[rank] = process;
    }
    for (size_t i = 0; i < VICTIM_LIMIT && worst[i] && worst[i]->now[harm] >= worst[0]->now[harm] / 20; i++)
        buf_printf(list, "%u %s%c", worst[i]->identity->pid, worst[i]->identity->identity.name, '\0');
}
