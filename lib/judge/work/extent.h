/* How much of the project's tests a test run took in, by its directory and its operands. */
#pragma once

#include "judge/work/test_list.h"

/* What the extents of several runs have in common. Set `work`, and leave the rest zeroed. */
struct extent_cache {
    const struct project_work *work;
    struct map due;            /* struct test_list, by the runner and the scope */
    struct test_list *earlier; /* the tests that the run left as they were, or NULL until they are needed */
    struct map scopes;         /* the result of find_scope(), by the directory */
    struct map has_build_file; /* a bool, by the directory */
};

struct extent {
    bool elsewhere; /* it ran tests that are not the project's */

    /* What it would have had to run, as absolute paths. If nothing restricted it, all of this is empty. */
    struct test_list *due;     /* the test files of its runner, or NULL; the cache owns both lists */
    struct test_list *earlier; /* the project's earlier tests if those are all new, or else NULL */
    struct map packages;       /* a set of the edited packages that have their tests inside */

    struct map taken;      /* a set of those that it did run */
    const char *unmatched; /* an operand that selects less than a file, or NULL */
};

void extent_of(struct extent_cache *cache, const struct test_run *run, struct extent *extent);
/* Whether the run took in all that was due. */
bool extent_is_whole(const struct extent *extent);
/* Returns the first path that is due and is not in the set, or NULL. The extents of one cache must all be
 * given the same set, which may only grow. */
const char *extent_first_missing(const struct extent *extent, const struct map *taken);
void extent_cleanup(struct extent *extent);
void extent_cache_cleanup(struct extent_cache *cache);
