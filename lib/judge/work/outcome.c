/* A run has failed if its own status says so, and also if it hid the failure of a part. */
#include "judge/work/outcome.h"

/* With this status, a test tells automake, CTest and Meson that it was skipped. */
#define STATUS_SKIPPED 77

struct bytes test_run_key(struct buf *key, const struct test_run *run)
{
    key->size = 0;
    buf_item(key, run->exec->exec.directory);
    buf_add(key, run->exec->exec.argv.data, run->exec->exec.argv.size);
    return buf_bytes(key);
}

/* `last_tries` maps the key of each inner run to the last one that has it. It is filled at the first call. */
static bool was_tried_again(const struct test_run *inner, struct map *last_tries)
{
    AUTO(buf) struct buf key = {0};

    if (!last_tries->entries.count)
        vec_each(each, &inner->outer->inner)
            map_put(last_tries, test_run_key(&key, *each))->value = *each;
    return map_get(last_tries, test_run_key(&key, inner)) != inner;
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

    AUTO(set) struct map last_tries = {0};
    for (size_t i = 0; i < run->inner.count; i++) {
        const struct test_run *inner = run->inner.at[i];
        const struct event *exit = inner->process->exit;

        /* A script may expect a program to fail, and then says by its own status whether it did. */
        if (inner->invocation.running_none || (inner->program && run->program) ||
            (exit && exit->exit.status == STATUS_SKIPPED))
            continue;
        const struct test_run *failure = test_run_failure(inner);
        if (failure && !was_tried_again(inner, &last_tries))
            return failure;
    }
    return run->counts.failed && !run->inner.count ? run : NULL;
}
