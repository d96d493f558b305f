/* A list of test files, with indexes, so that a run of one file is not compared with every other. */
#pragma once

#include "judge/work/work.h"

typedef VEC(const char *) test_paths;

/* Empty when zeroed. The values of the maps are test_paths, which borrow from `paths`. */
struct test_list {
    strings paths;         /* absolute */
    struct map by_place;   /* by the path itself, and by each directory above it */
    struct map by_stem;    /* by the name up to its first dot, with _ for - */
    struct map by_version; /* by the index of the file's final version, and by that of its twin */
    bool all_new;          /* the run created every one of them */
    size_t taken;          /* test_list_first_missing() has found this many at the start to be taken */
};

/* Takes ownership of `path`. */
void test_list_add(struct test_list *list, const struct project_work *work, char *path);
void test_list_free(struct test_list *list);

/* These never return NULL. */
const test_paths *test_list_below(const struct test_list *list, const char *path);
const test_paths *test_list_with_stem(const struct test_list *list, struct bytes stem);
const test_paths *test_list_with_version(const struct test_list *list, const struct file_version *version);

/* Returns the first path that is not in the set, or NULL. The set may only grow from one call to the next.
 * `list` may be NULL. */
const char *test_list_first_missing(struct test_list *list, const struct map *taken);
