/* A run has failed if its own status says so, and also if it hid the failure of a part. */
#include "judge/work/outcome.h"

/* With this status, a test tells automake, CTest and Meson that it was skipped. */
#define STATUS_SKIPPED 77

bool test_runs_are_alike(const struct test_run *a, const struct test_run *b)
{
    return bytes_equal(a->exec->exec.argv, b->exec->exec.argv) &&
           streq(a->exec->exec.directory, b->exec->exec.directory);
}

static bool was_tried_again(const struct test_run *outer, size_t index)
{
    for (size_t i = index + 1; i < outer->inner.count; i++)
        if (test_runs_are_alike(outer->inner.at[i], outer->inner.at[index]))
            return true;
    return false;
}

static bool broke_pipe(const struct test_run *run)
{
    vec_each(process, &run->processes)
        if ((*process)->broke_pipe)
            return true;
    vec_each(inner, &run->inner)
        if (broke_pipe(*inner))
            return true;
    return false;
}

bool test_run_was_cut_short(const struct test_run *run)
{
    return test_run_failure(run) && !run->counts.failed && broke_pipe(run);
}

const struct test_run *test_run_failure(const struct test_run *run)
{
    if (run->process->exit && !process_succeeded(run->process))
        return run;

    for (size_t i = 0; i < run->inner.count; i++) {
        const struct test_run *inner = run->inner.at[i];
        const struct event *exit = inner->process->exit;

        /* A script may expect a program to fail, and then says by its own status whether it did. */
        if (inner->invocation.running_none || (inner->program && run->program) ||
            (exit && exit->exit.status == STATUS_SKIPPED))
            continue;
        const struct test_run *failure = test_run_failure(inner);
        if (failure && !was_tried_again(run, i))
            return failure;
    }
    return run->counts.failed && !run->inner.count ? run : NULL;
}
