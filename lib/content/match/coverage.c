/* Spans are appended as they are found, and sorted and merged only when that is needed. */
#include "content/match/coverage.h"

/* A coverage with fewer spans than this grows without being merged. */
#define MERGE_THRESHOLD 1024

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

uint64_t coverage_total(coverage *found)
{
    size_t kept = 0;
    uint64_t total = 0;

    vec_sort(found, by_start);
    vec_each(span, found) {
        if (kept && span->start <= found->at[kept - 1].end)
            found->at[kept - 1].end = MAX(found->at[kept - 1].end, span->end);
        else
            found->at[kept++] = *span;
    }
    found->count = kept;
    vec_each(span, found)
        total += span->end - span->start;
    return total;
}

uint64_t coverage_within(const coverage *found, struct span span)
{
    size_t first = 0;
    for (size_t end = found->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (found->at[middle].end <= span.start)
            first = middle + 1;
        else
            end = middle;
    }

    uint64_t total = 0;
    for (size_t i = first; i < found->count && found->at[i].start < span.end; i++)
        total += MIN(found->at[i].end, span.end) - MAX(found->at[i].start, span.start);
    return total;
}

void coverage_add(coverage *found, struct span span)
{
    if (found->count && found->at[found->count - 1].end == span.start) {
        found->at[found->count - 1].end = span.end;
        return;
    }

    if (found->count == found->room && found->count >= MERGE_THRESHOLD) {
        coverage_total(found);
        /* Unless merging freed much, it would be needed again at once. */
        if (found->count > found->room / 2) {
            found->room *= 2;
            found->at = xrealloc(found->at, found->room, sizeof(*found->at));
        }
    }
    vec_push(found, span);
}
