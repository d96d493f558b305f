/*
 * Facts are paired by name. Those that only one run has are then paired by their loose names. Like a verdict,
 * this fails closed: what a gap or a missing digest leaves open is DIFFERENCE_WEIGHT_UNDECIDED.
 *
 * What is set aside as no real difference is still counted, and shown with an example.
 */
#include "judge/diff/facts.h"

#include "base/text.h"

static const struct {
    const char *name;
    unsigned aspects; /* a gap in these may hide a fact of the category */
} categories[CATEGORY_COUNT] = {
    [CATEGORY_COMMAND] = {.name = "command", .aspects = ASPECT_COMMANDS},
    [CATEGORY_READ] = {.name = "read", .aspects = ASPECT_READS},
    [CATEGORY_CHANGE] = {.name = "change", .aspects = ASPECT_CHANGES},
    [CATEGORY_PEER] = {.name = "peer", .aspects = ASPECT_NETWORK},
    [CATEGORY_VERDICT] = {.name = "verdict"},
};

/* The facts that are compared with each other. */
struct fact_group {
    const char *name;
    fact_list of[RUN_COUNT];
};

typedef VEC(struct fact_group) fact_groups;

struct set_aside {
    size_t count;
    const char *example;
};

struct fact_comparison {
    const struct run_facts *runs[RUN_COUNT];
    const struct map *fixed_names;
    enum category category;
    struct diff *diff;
    struct set_aside normalized, bookkeeping;
};

void run_facts_of(const struct model *model, const struct run_details *details, const strings *ignored,
                  struct run_facts *facts)
{
    behaviour_of(model, details, ignored, &facts->behaviour);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        facts->gaps[category] = model_gap(model, categories[category].aspects).reason;
}

void run_facts_cleanup(struct run_facts *facts)
{
    behaviour_cleanup(&facts->behaviour);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        free(facts->gaps[category]);
}

/* Whether a gap in the evidence could explain the value: the fact is missing, or a command has no end. */
static bool may_be_unseen(const char *value)
{
    return !value || strstr(value, VALUE_STILL_RUNNING);
}

/* Returns how the two values of a fact compare, or DIFFERENCE_WEIGHT_NONE if they are known to be the same. A
 * value is NULL if its run has no such fact. */
static enum difference_weight weigh_fact(enum category category, const char *before, const char *after,
                                         bool gap_before, bool gap_after)
{
    if (before && after) {
        bool unhashed_before = starts_with(before, VALUE_UNHASHED);
        bool unhashed_after = starts_with(after, VALUE_UNHASHED);

        /* Without digests, only a difference between two sizes is certain. */
        if (streq(before, after))
            return unhashed_before ? DIFFERENCE_WEIGHT_UNDECIDED : DIFFERENCE_WEIGHT_NONE;
        if (unhashed_before != unhashed_after)
            return DIFFERENCE_WEIGHT_UNDECIDED;
    } else if (category == CATEGORY_VERDICT) {
        /* A claim that was made of only one run says nothing about the other. */
        return DIFFERENCE_WEIGHT_SHOWN;
    }

    if ((gap_before && may_be_unseen(before)) || (gap_after && may_be_unseen(after)))
        return DIFFERENCE_WEIGHT_UNDECIDED;
    return DIFFERENCE_WEIGHT_DIFFERS;
}

static bool values_agree(const struct fact_group *group, bool loose)
{
    AUTO_FREE char *before = facts_value(&group->of[BEFORE], loose);
    AUTO_FREE char *after = facts_value(&group->of[AFTER], loose);

    return before && after && streq(before, after) && !strstr(before, VALUE_UNHASHED);
}

static bool is_all_bookkeeping(const struct fact_group *group)
{
    for (size_t run = 0; run < RUN_COUNT; run++)
        vec_each(fact, &group->of[run])
            if (!(*fact)->bookkeeping)
                return false;
    return true;
}

static void set_aside(struct set_aside *aside, const char *name)
{
    aside->count++;
    aside->example = aside->example ?: name;
}

/* By the second run's clock, unless only the first has the fact. */
static int64_t time_of_difference(const struct fact_group *group)
{
    if (!group->of[AFTER].count)
        return group->of[BEFORE].at[0]->began;
    return group->of[BEFORE].count ? group->of[AFTER].at[0]->ended : group->of[AFTER].at[0]->began;
}

static void add_difference(const struct fact_comparison *comparison, const struct fact_group *group,
                           const char *before, const char *after, enum difference_weight weight)
{
    diff_add_at(comparison->diff, time_of_difference(group),
                (struct difference_fields){.category = categories[comparison->category].name,
                                           .name = group->name,
                                           .before = before,
                                           .after = after},
                weight);
}

/* For values that agree as a whole: of `cmp test1.out` and `cmp test2.out`, the other one may have failed. */
static void compare_by_names(const struct fact_comparison *comparison, const struct fact_group *group)
{
    AUTO_FREE char *before = facts_value_with_names(&group->of[BEFORE], comparison->fixed_names);
    AUTO_FREE char *after = facts_value_with_names(&group->of[AFTER], comparison->fixed_names);

    if (!streq(before, after))
        add_difference(comparison, group, before, after, DIFFERENCE_WEIGHT_DIFFERS);
}

static void compare_group(struct fact_comparison *comparison, const struct fact_group *group)
{
    enum category category = comparison->category;
    AUTO_FREE char *before = facts_value(&group->of[BEFORE], false);
    AUTO_FREE char *after = facts_value(&group->of[AFTER], false);
    enum difference_weight weight =
        weigh_fact(category, before, after, comparison->runs[BEFORE]->gaps[category],
                   comparison->runs[AFTER]->gaps[category]);

    if (weight == DIFFERENCE_WEIGHT_NONE && !is_all_bookkeeping(group))
        compare_by_names(comparison, group);

    /* How many files of one loose name were read says as little as how often one file was. */
    if (weight == DIFFERENCE_WEIGHT_NONE || (category == CATEGORY_READ && before && after))
        return;

    if (is_all_bookkeeping(group))
        set_aside(&comparison->bookkeeping, group->name);
    else if (values_agree(group, true))
        set_aside(&comparison->normalized, group->name);
    else
        add_difference(comparison, group, before, after, weight);
}

static void add_group_of(fact_groups *groups, const char *name, const struct fact *before,
                         const struct fact *after)
{
    struct fact_group group = {.name = name};

    if (before)
        vec_push(&group.of[BEFORE], before);
    if (after)
        vec_push(&group.of[AFTER], after);
    vec_push(groups, group);
}

/* Most facts are the same in both runs, and need no group. */
static bool is_plainly_same(const struct fact *before, const struct fact *after)
{
    return !before->values->next && !after->values->next &&
           streq(before->values->exact, after->values->exact) &&
           streq(before->values->names, after->values->names) &&
           !starts_with(before->values->exact, VALUE_UNHASHED);
}

/* A loose name that only one run has pairs nothing, so its facts keep their own names. */
static void add_loose_group(fact_groups *groups, struct fact_group *group)
{
    if (group->of[BEFORE].count && group->of[AFTER].count) {
        vec_push(groups, *group);
        return;
    }

    vec_each(fact, &group->of[BEFORE])
        add_group_of(groups, (*fact)->name, *fact, NULL);
    vec_each(fact, &group->of[AFTER])
        add_group_of(groups, (*fact)->name, NULL, *fact);
    free(group->of[BEFORE].at);
    free(group->of[AFTER].at);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct fact_group *)left)->name, ((const struct fact_group *)right)->name);
}

static fact_groups group_facts(const struct fact_comparison *comparison)
{
    struct map loose = {0}; /* struct fact_group, by loose name */
    fact_groups groups = {0};

    for (size_t run = 0; run < RUN_COUNT; run++) {
        const struct map *own = &comparison->runs[run]->behaviour.facts[comparison->category];
        const struct map *others =
            &comparison->runs[run == BEFORE ? AFTER : BEFORE]->behaviour.facts[comparison->category];

        map_each(entry, own) {
            const struct fact *fact = entry->value, *other = map_get(others, bytes_of(fact->name));

            if (!other) {
                const char *name = fact->loose_name ?: fact->name;
                struct fact_group *group = map_make(&loose, bytes_of(name), sizeof(*group));
                group->name = name;
                vec_push(&group->of[run], fact);
            } else if (run == BEFORE && !is_plainly_same(fact, other)) {
                add_group_of(&groups, fact->name, fact, other);
            }
        }
    }

    map_each(entry, &loose)
        add_loose_group(&groups, entry->value);
    map_cleanup(&loose);
    vec_sort(&groups, by_name);
    return groups;
}

static void add_set_aside(const struct fact_comparison *comparison, const struct set_aside *aside,
                          const char *name)
{
    if (!aside->count)
        return;

    AUTO_FREE char *text = aside->count == 1 ? xstrdup(aside->example)
                                             : xprintf("%s and %zu more", aside->example, aside->count - 1);
    diff_add(comparison->diff,
             (struct difference_fields){
                 .category = categories[comparison->category].name, .name = name, .after = text},
             DIFFERENCE_WEIGHT_SHOWN);
}

static void compare_category(struct fact_comparison *comparison)
{
    const char *gap_before = comparison->runs[BEFORE]->gaps[comparison->category];
    const char *gap_after = comparison->runs[AFTER]->gaps[comparison->category];
    fact_groups groups = group_facts(comparison);

    if (gap_before || gap_after)
        diff_add(comparison->diff,
                 (struct difference_fields){.category = categories[comparison->category].name,
                                            .name = DIFF_UNSEEN_NAME,
                                            .before = gap_before ?: "complete",
                                            .after = gap_after ?: "complete"},
                 DIFFERENCE_WEIGHT_UNDECIDED);

    vec_each(group, &groups) {
        compare_group(comparison, group);
        free(group->of[BEFORE].at);
        free(group->of[AFTER].at);
    }
    free(groups.at);

    add_set_aside(comparison, &comparison->normalized, "(only in times, pids or temporary names)");
    add_set_aside(comparison, &comparison->bookkeeping, "(the bookkeeping of tools)");
}

void compare_facts(const struct run_facts *before, const struct run_facts *after,
                   const struct map *fixed_names, struct diff *diff)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        compare_category(&(struct fact_comparison){.runs = {[BEFORE] = before, [AFTER] = after},
                                                   .fixed_names = fixed_names,
                                                   .category = category,
                                                   .diff = diff});
}
