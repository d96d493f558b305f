/* The ranges never overlap, so a search tree can treat two that do as equal. */
#include "collect/symbols/ranges.h"

#include <search.h>

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

void ranges_put(struct ranges *ranges, struct range range)
{
    if (range.start >= range.end)
        return;

    for (struct range **found; (found = tfind(&range, &ranges->tree, compare_ranges));) {
        struct range *old = *found;
        tdelete(old, &ranges->tree, compare_ranges);
        free(old);
    }

    struct range *copy = NEW(struct range);
    *copy = range;
    if (!tsearch(copy, &ranges->tree, compare_ranges))
        free(copy);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    if (address == UINT64_MAX)
        return NULL;

    struct range point = {.start = address, .end = address + 1};
    struct range **found = tfind(&point, &ranges->tree, compare_ranges);
    return found ? *found : NULL;
}

void ranges_cleanup(struct ranges *ranges)
{
    tdestroy(ranges->tree, free);
    ranges->tree = NULL;
}
