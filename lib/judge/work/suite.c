/* Goes through the test runs from the last to the first, until they have taken in all the tests. */
#include "judge/work/suite.h"

#include "judge/work/edits.h"
#include "judge/work/extent.h"

static void note_shortfall(struct suite *suite, const struct test_run *run, enum shortfall shortfall,
                           const char *word)
{
    /* Listing the tests is seldom what is meant by having run them. */
    if (suite->short_run && (suite->shortfall != SHORTFALL_RUNS_NONE || shortfall == SHORTFALL_RUNS_NONE))
        return;

    suite->short_run = run;
    suite->shortfall = shortfall;
    replace_string(&suite->shortfall_word, xstrdup(word));
}

/* The state of suite_choose(). */
struct suite_search {
    struct suite *suite;
    struct extent_cache extents;
    test_runs parts;               /* passing runs, each of which had test files that no later one had */
    struct map taken;              /* a set of those files */
    struct map passing;            /* a set of the keys of every passing run so far */
    const struct test_run *failed; /* the latest part that failed */
};

static void suite_search_cleanup(struct suite_search *search)
{
    extent_cache_cleanup(&search->extents);
    free(search->parts.at);
    set_cleanup(&search->taken);
    set_cleanup(&search->passing);
}

/* Whether the run had a test file that no later passing run had. */
static bool took_more(const struct suite_search *search, const struct extent *extent)
{
    map_each(path, &extent->taken)
        if (!set_has(&search->taken, bytes_of(path->key)))
            return true;
    return false;
}

/* A part that fails counts only if tests failed in it, and it has not passed since. */
static bool is_standing_failure(const struct suite_search *search, const struct test_run *run,
                                const struct extent *extent)
{
    AUTO(buf) struct buf key = {0};
    bool took_any = extent->taken.entries.count > 0;

    if (set_has(&search->passing, test_run_key(&key, run)) || (took_any && !took_more(search, extent)))
        return false;
    return run->program ? took_any : run->counts.failed > 0 && !extent->unmatched;
}

static bool is_whole(const struct test_run *run, const struct extent *extent)
{
    return !run->invocation.narrowing && !extent->unmatched && extent_is_whole(extent);
}

/* Returns whether the search is over. */
static bool take_part(struct suite_search *search, const struct test_run *run, const struct extent *extent)
{
    const char *narrowing = run->invocation.narrowing ?: extent->unmatched;

    if (test_run_failure(run)) {
        search->failed = search->failed ?: run;
        if (!is_standing_failure(search, run, extent))
            return false;
        vec_push(&search->suite->runs, run);
        return true;
    }

    AUTO(buf) struct buf key = {0};
    set_add(&search->passing, test_run_key(&key, run));
    if (narrowing) {
        note_shortfall(search->suite, run, SHORTFALL_NARROWED, narrowing);
        return false;
    }

    if (took_more(search, extent))
        vec_push(&search->parts, run);
    map_each(path, &extent->taken)
        set_add(&search->taken, bytes_of(path->key));

    const char *missing = extent_first_missing(extent, &search->taken);
    if (missing && search->suite->shortfall == SHORTFALL_LEAVES_OUT)
        replace_string(&search->suite->shortfall_word, xstrdup(missing));
    if (missing) {
        note_shortfall(search->suite, run, SHORTFALL_LEAVES_OUT, missing);
        return false;
    }

    search->suite->short_run = NULL;
    vec_each(part, &search->parts)
        vec_push(&search->suite->runs, *part);
    return true;
}

/* Returns whether the search is over. */
static bool take_run(const struct project_work *work, enum suite_demand demand, struct suite_search *search,
                     const struct test_run *run)
{
    AUTO(extent) struct extent extent = {0};
    const struct invocation *invocation = &run->invocation;
    const struct project_edit *shelved = edit_shelved_at(work, test_run_began(run));
    extent_of(&search->extents, run, &extent);

    if (invocation->running_none) {
        note_shortfall(search->suite, run, SHORTFALL_RUNS_NONE, invocation->running_none);
    } else if (extent.elsewhere) {
        note_shortfall(search->suite, run, SHORTFALL_ELSEWHERE, run->program ?: invocation->directory);
    } else if (!run->process->exit) {
        note_shortfall(search->suite, run, SHORTFALL_UNFINISHED, "");
    } else if (shelved) {
        note_shortfall(search->suite, run, SHORTFALL_OTHER_VERSION, shelved->path);
    } else if (test_run_was_cut_short(run)) {
        note_shortfall(search->suite, run, SHORTFALL_CUT_SHORT, "");
    } else if (invocation->ignoring) {
        note_shortfall(search->suite, run, SHORTFALL_IGNORES_ERRORS, invocation->ignoring);
    } else if (demand == SUITE_WHOLE && !is_whole(run, &extent)) {
        return take_part(search, run, &extent);
    } else if (demand == SUITE_ANY_PART && test_run_failure(run)) {
        /* Other tests may fail. This one decides only if no run passes at all. */
        if (!search->parts.count)
            vec_push(&search->parts, run);
    } else {
        vec_push(&search->suite->runs, run);
        return true;
    }
    return false;
}

void suite_choose(const struct project_work *work, enum suite_demand demand, struct suite *suite)
{
    AUTO(suite_search) struct suite_search search = {.suite = suite, .extents = {.work = work}};

    for (size_t i = work->runs.count; i > 0; i--)
        if (!work->runs.at[i - 1]->outer && take_run(work, demand, &search, work->runs.at[i - 1]))
            return;
    if (demand == SUITE_ANY_PART && search.parts.count)
        vec_push(&suite->runs, search.parts.at[0]);
    else if (search.failed && !suite->short_run)
        vec_push(&suite->runs, search.failed);
}

void suite_cleanup(struct suite *suite)
{
    free(suite->runs.at);
    free(suite->shortfall_word);
}
