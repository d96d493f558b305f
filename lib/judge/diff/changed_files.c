/*
 * Compares the files that both runs read.
 *
 * Sizes, digests or build ids that differ show a change, and equal digests show that there was none. So do
 * equal build ids, unless the very file was written between the runs. Without those, the times decide between
 * "the same" and "may have changed", as they do for make.
 */
#include "judge/diff/cause_list.h"

#include "base/units.h"

/* As many digits of a digest are shown as git shows of a large project's. */
#define SHOWN_DIGITS 12

enum file_verdict {
    FILE_SAME,
    FILE_CHANGED,
    FILE_MAYBE_CHANGED,
    FILE_UNKNOWN,
};

static enum file_verdict compare_contents(const struct run_input *a, const struct run_input *b)
{
    if (!a->known || !b->known)
        return FILE_UNKNOWN;
    if (a->size != b->size)
        return FILE_CHANGED;
    if (a->sha256 && b->sha256)
        return streq(a->sha256, b->sha256) ? FILE_SAME : FILE_CHANGED;
    if (a->build_id && b->build_id)
        return streq(a->build_id, b->build_id) ? FILE_SAME : FILE_CHANGED;
    return a->size ? FILE_MAYBE_CHANGED : FILE_SAME;
}

bool contents_are_same(const struct run_input *a, const struct run_input *b)
{
    return compare_contents(a, b) == FILE_SAME;
}

static bool on_same_boot(const struct cause_list *list)
{
    return *list->runs[BEFORE]->boot_id && streq(list->runs[BEFORE]->boot_id, list->runs[AFTER]->boot_id);
}

/* Whether both runs reached the same file of the same machine by this name. */
static bool is_same_place(const struct cause_list *list, const struct run_input *input)
{
    return on_same_boot(list) &&
           (!input->in_project || streq(list->runs[BEFORE]->directory, list->runs[AFTER]->directory));
}

static enum file_verdict compare_file(const struct cause_list *list, const struct run_input *a,
                                      const struct run_input *b)
{
    enum file_verdict verdict = compare_contents(a, b);

    /* A program that is patched keeps its build id. */
    if (verdict == FILE_SAME && a->size && !(a->sha256 && b->sha256) && is_same_place(list, a) &&
        a->mtime != b->mtime)
        return FILE_MAYBE_CHANGED;

    /* Packages keep a file's mtime from one machine to the next. So does cp -p, but then the ctime shows it.
     * In a project the mtime alone says nothing, since many archives give all of their files one date. */
    if (verdict == FILE_MAYBE_CHANGED && a->mtime == b->mtime &&
        (a->ctime == b->ctime || (!a->in_project && !is_same_place(list, a))))
        return FILE_SAME;
    return verdict;
}

/* Describes `input` by what tells it from `other`. The caller frees the result. */
static char *describe(const struct run_input *input, const struct run_input *other)
{
    struct buf text = {0};

    buf_printf(&text, "%s bytes", show_count(input->size).text);
    if (input->sha256 && other->sha256)
        buf_printf(&text, ", sha256 %.*s", SHOWN_DIGITS, input->sha256);
    else if (input->build_id && other->build_id && !streq(input->build_id, other->build_id))
        buf_printf(&text, ", build id %.*s", SHOWN_DIGITS, input->build_id);
    else if (input->mtime != other->mtime || input->size != other->size)
        buf_printf(&text, ", modified %s", show_date(input->mtime).text);
    else
        buf_printf(&text, ", replaced or touched %s", show_date(input->ctime).text);
    return buf_take(&text);
}

static enum cause_rank rank_of(const struct run_input *a, const struct run_input *b,
                               enum file_verdict verdict)
{
    if (verdict == FILE_MAYBE_CHANGED)
        return a->in_project && !a->rewritten && !b->rewritten ? RANK_PROBABLE : RANK_POSSIBLE;
    if (a->rewritten || b->rewritten)
        return RANK_STATE;
    return a->in_project ? RANK_PROJECT : RANK_SYSTEM;
}

static void add_file(struct cause_list *list, const char *name, const struct run_input *a,
                     const struct run_input *b)
{
    enum file_verdict verdict = compare_file(list, a, b);

    /* Each run leaves a new time on a file that it rewrites. What it wrote there is compared as a change. */
    if (verdict == FILE_SAME ||
        (verdict != FILE_CHANGED && a->rewritten && b->rewritten && !list->has_effects))
        return;
    if (verdict == FILE_UNKNOWN) {
        list->uncompared++;
        if (!list->uncompared_example || a->in_project)
            list->uncompared_example = name;
        return;
    }

    AUTO_FREE char *now = describe(b, a);
    vec_push(
        &list->causes,
        (struct cause){
            .category = a->library ? "library" : "input",
            .name = xstrdup(name),
            .values = {[BEFORE] = describe(a, b),
                       [AFTER] = xprintf("%s%s", now, verdict == FILE_CHANGED ? "" : " (may have changed)")},
            .rank = rank_of(a, b, verdict),
            .fed_failure = a->fed_failure != b->fed_failure,
            .time = a->first_used,
        });
}

/* Python reads a module's source only once it is newer than the compiled copy, which the earlier run read. */
static void add_if_modified_since(struct cause_list *list, const char *name, size_t run,
                                  const struct run_input *input)
{
    const struct run_inputs *earlier = list->runs[other_run(run)];
    if (!input->known || !set_has(&earlier->found, bytes_of(name)) || !is_same_place(list, input) ||
        input->mtime < earlier->began || earlier->began > list->runs[run]->began)
        return;

    struct cause cause = {
        .category = "input",
        .name = xstrdup(name),
        .rank = input->in_project ? RANK_PROBABLE : RANK_POSSIBLE,
        .time = input->first_used,
    };
    cause.values[run] = xprintf("modified %s (may have changed)", show_date(input->mtime).text);
    cause.values[other_run(run)] = xstrdup("used before that");
    vec_push(&list->causes, cause);
}

void find_changed_files(struct cause_list *list)
{
    for (size_t run = 0; run < RUN_COUNT; run++) {
        map_each(entry, &list->runs[run]->files) {
            const struct run_input *other = map_get(&list->runs[other_run(run)]->files, bytes_of(entry->key));

            if (!other)
                add_if_modified_since(list, entry->key, run, entry->value);
            else if (run == BEFORE)
                add_file(list, entry->key, entry->value, other);
        }
    }
}
