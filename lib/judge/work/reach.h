/* Which versions of the project's files went into a test run. */
#pragma once

#include "judge/work/work.h"

/* Set `work`, add runs, and then ask `search` what they reached. */
struct reach {
    const struct project_work *work;
    struct lineage_search search;
    struct map callers; /* a set of the processes from which the runs descend */
};

enum reach_kind {
    REACH_ANY_PROCESS,
    REACH_TESTS, /* leave out what only compilers and the like read, and no test got from them */
};

void reach_add_run(struct reach *reach, const struct test_run *run, enum reach_kind kind);
void reach_add_process(struct reach *reach, const struct process *process);
/* Whether the version that is now at this path was reached. */
bool reach_has_path(const struct reach *reach, const char *path);
/* Adds what the tests of every passing run reached. Returns the last such run, or NULL. */
const struct test_run *reach_add_passing_runs(struct reach *reach);
void reach_cleanup(struct reach *reach);

enum cached_reach {
    CACHED_NOT,
    CACHED_BUILD,      /* a passing run found the compiled file in its cache */
    CACHED_AND_TESTED, /* it also had the tests of the same package */
};

/* The lineage ends at a build cache that was filled before the run. This tells what is known beyond it. */
enum cached_reach reach_through_cache(const struct project_work *work, const struct project_edit *edit);
