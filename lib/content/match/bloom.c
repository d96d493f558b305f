/* The memory of Bloom filters and hash tables. */
#include "content/match/bloom.h"

#include <sys/mman.h>

#include "base/units.h"

#define HUGE_PAGE_SIZE (2 * MIB)

void *random_access_table(size_t count, size_t size)
{
    char *table = xcalloc(count, size);
    size_t unaligned = -(uintptr_t)table % HUGE_PAGE_SIZE;

    /* With small pages nearly every access would miss the TLB too. The table works if the advice fails. */
    if (count * size >= unaligned + HUGE_PAGE_SIZE)
        madvise(table + unaligned, (count * size - unaligned) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
                MADV_HUGEPAGE);
    return table;
}

struct bloom bloom_of_words(size_t count)
{
    count = MAX(count, 1);
    return (struct bloom){.words = random_access_table(count, sizeof(uint64_t)), .count = count};
}

void bloom_cleanup(struct bloom *bloom)
{
    free(bloom->words);
}
