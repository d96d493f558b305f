/*
 * The evidence shows what differed on the way into two runs, and not which of that mattered. So the order is
 * a guess: what a failing process used comes first, then what a person is likeliest to have changed, and
 * among equals what the run used first.
 */
#include "judge/diff/causes.h"

#include "base/text.h"
#include "judge/diff/cause_list.h"

static bool is_certain(const struct cause *cause)
{
    return cause->rank < RANK_PROBABLE;
}

/* Every process uses the C library, so a failure points to that no more than to anything else. */
static bool is_suspect(const struct cause *cause)
{
    return cause->fed_failure && cause->rank <= RANK_LOOKUP;
}

static int by_likelihood(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;

    return COMPARE(is_suspect(b), is_suspect(a))   ?: COMPARE(a->rank, b->rank)
           ?: COMPARE(b->fed_failure, a->fed_failure) ?: COMPARE(a->time, b->time) ?: strcmp(a->name, b->name);
}

static void note_uncompared(const struct cause_list *list, struct diff *diff)
{
    diff->inputs_unknown = list->uncompared || list->uncompared_variables;

    if (list->uncompared) {
        AUTO_FREE char *text = xprintf("%s file%s, such as %s", show_count(list->uncompared).text,
                                       plural(list->uncompared), list->uncompared_example);
        diff_add_optional(
            diff, list->options,
            (struct difference_fields){.category = "input", .name = "(not compared)", .after = text},
            DIFFERENCE_WEIGHT_UNDECIDED);
    }
    if (list->uncompared_variables)
        diff_add_optional(
            diff, list->options,
            (struct difference_fields){.category = "variable",
                                       .name = "(not compared)",
                                       .after = "a run was redacted, or recorded without --env"},
            DIFFERENCE_WEIGHT_UNDECIDED);
}

void find_causes(const struct run_inputs *before, const struct run_inputs *after,
                 const struct diff_options *options, bool has_effects, struct diff *diff)
{
    struct cause_list list = {
        .runs = {[BEFORE] = before, [AFTER] = after}, .options = options, .has_effects = has_effects};

    find_changed_files(&list);
    find_changed_lookups(&list);
    find_changed_variables(&list);
    vec_sort(&list.causes, by_likelihood);

    vec_each(cause, &list.causes) {
        struct difference_fields fields = {.category = cause->category,
                                           .name = cause->name,
                                           .before = cause->values[BEFORE],
                                           .after = cause->values[AFTER]};

        diff_add_optional(diff, options, fields,
                          is_certain(cause) ? DIFFERENCE_WEIGHT_DIFFERS : DIFFERENCE_WEIGHT_UNDECIDED);
        diff->cause_count++;
        diff->certain_causes += is_certain(cause);
        free(cause->name);
        free(cause->values[BEFORE]);
        free(cause->values[AFTER]);
    }
    free(list.causes.at);
    diff->lookups_may_explain =
        has_effects && !diff->cause_count && !(before->sees_lookups && after->sees_lookups);
    note_uncompared(&list, diff);
}
