/* Who is behind a load: one process, or the parent of many that are alike. */
#include "signal/engine/host.h"

#include "base/path.h"

#define DEPTH_LIMIT 64
#define VICTIM_LIMIT 5
/* What a process has long been doing did not cause what is new, so most of that is taken off. */
#define HABIT_DISCOUNT 0.8

struct family {
    const struct actor *head;
    double own, total;
    struct family *parent, *heaviest;
    unsigned alike; /* children that carry a good part of the heaviest's load, under its name */
};

/* Init and the parent of kernel threads are everyone's ancestors, and so say nothing. */
static const struct actor *parent_of(const struct host *host, const struct actor *actor)
{
    const struct actor *parent =
        actor->identity->identity.ppid > 1 ? host_actor(host, actor->identity->identity.ppid) : NULL;
    return parent && parent != actor && !parent->identity->identity.kernel &&
                   parent->identity->identity.started <= actor->identity->identity.started
               ? parent
               : NULL;
}

static bool is_eligible(const struct actor *actor, const char *cgroup)
{
    return !actor->identity->identity.kernel &&
           (!cgroup || path_below(actor->identity->identity.cgroup, cgroup));
}

static double weight(const struct actor *actor, enum burden burden, double rate)
{
    double now = actor->now[burden];
    if (rate > 0) {
        double likeness = MIN(now, rate) / MAX(now, rate);
        return likeness * likeness;
    }
    return MAX(now - HABIT_DISCOUNT * actor->usual[burden], 0);
}

static struct family *family_of(struct map *families, const struct actor *actor)
{
    struct family *family = map_make(families, KEY(actor->identity->pid), sizeof(*family));
    family->head = actor;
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

struct suspect blame(const struct host *host, enum burden burden, const char *cgroup, double rate)
{
    CLEANUP(map) struct map families = {0};
    struct family everyone = {0};
    map_each(entry, &host->actors) {
        const struct actor *actor = entry->value;
        double own = is_eligible(actor, cgroup) ? weight(actor, burden, rate) : 0;
        if (own <= 0)
            continue;
        struct family *family = family_of(&families, actor);
        family->own = own;
        everyone.total += own;
        for (int depth = 0; family != &everyone && depth < DEPTH_LIMIT; depth++, family = family->parent) {
            const struct actor *parent = parent_of(host, family->head);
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

bool descends_from(const struct host *host, const struct actor *actor, const struct actor *ancestor)
{
    for (int depth = 0; actor && actor != ancestor && depth < DEPTH_LIMIT; depth++)
        actor = parent_of(host, actor);
    return actor && actor == ancestor;
}

void list_victims(const struct host *host, enum burden harm, const struct actor *culprit, const char *cgroup,
                  struct buf *list)
{
    const struct actor *worst[VICTIM_LIMIT + 1] = {0};
    map_each(entry, &host->actors) {
        const struct actor *actor = entry->value;
        size_t rank = VICTIM_LIMIT;
        if (actor->now[harm] < 1 || actor->gone_at || !is_eligible(actor, cgroup) ||
            descends_from(host, actor, culprit))
            continue;
        for (; rank && (!worst[rank - 1] || worst[rank - 1]->now[harm] < actor->now[harm]); rank--)
            worst[rank] = worst[rank - 1];
        worst[rank] = actor;
    }
    for (size_t i = 0; i < VICTIM_LIMIT && worst[i] && worst[i]->now[harm] >= worst[0]->now[harm] / 20; i++)
        buf_printf(list, "%u %s%c", worst[i]->identity->pid, worst[i]->identity->identity.name, '\0');
}
