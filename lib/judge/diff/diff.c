/*
 * Compares two runs, and prints the result.
 *
 * The facts of each run (see behaviour.h) are compared by name. Like a verdict, this fails closed: what a gap
 * or a missing digest leaves open is DIFFERENCE_WEIGHT_UNDECIDED. Figures and hot functions vary from run to
 * run, so they are only shown unless there is a threshold.
 */
#include "judge/diff/diff.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/diff/behaviour.h"

/* A figure's change never counts unless it is greater than this, whatever share of the figure it is. */
#define WALL_TIME_NOISE (20 * MILLISECOND)
#define CPU_TIME_NOISE_SAMPLES 10
#define MEMORY_NOISE (2 * MIB)
#define DATA_NOISE (4 * KIB)
#define FUNCTION_NOISE_DEVIATIONS 4

/* This many of each run's hottest functions are compared. One is listed only if it took both the time and the
 * share of the whole that follow. */
#define HOT_FUNCTIONS 5
#define HOT_FUNCTION_TIME (20 * MILLISECOND)
#define HOT_FUNCTION_DIVISOR 20

/* A time in nanoseconds up to this is safe to convert to int64_t. */
#define LONGEST_TIME 9e18

/* Values that together are longer than this get a line each. */
#define INLINE_VALUES_LIMIT 60

#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_RESET "\033[0m"

enum {
    BEFORE,
    AFTER,
    RUN_COUNT
};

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

struct run_comparison {
    const struct model *runs[RUN_COUNT];
    const struct diff_options *options;
    struct diff *diff;
};

int diff_parse_threshold(const char *text, double *percent)
{
    char *end;

    *percent = strtod(text, &end);
    if (end == text || isnan(*percent) || *percent < 0 || (*end && !streq(end, "%")))
        return fail("'%s' is not a percentage such as 10%%", text);
    return 0;
}

/* `before` or `after` is NULL if that run has no such fact. */
static void add_difference(const struct run_comparison *comparison, const char *category, const char *name,
                           const char *before, const char *after, enum difference_weight weight)
{
    struct event event = {
        .type = EVENT_DIFFERENCE,
        .time = comparison->runs[AFTER]->latest,
        .difference = {.category = category,
                       .name = name,
                       .before = before,
                       .after = after,
                       .weight = difference_weight_name(weight)},
    };

    vec_push(&comparison->diff->differences, event_clone(&event));
    if (weight == DIFFERENCE_WEIGHT_DIFFERS)
        comparison->diff->differing++;
    else if (weight == DIFFERENCE_WEIGHT_UNDECIDED)
        comparison->diff->undecided++;
}

/* Returns the sorted names of the facts that either run has. */
static strings fact_names(const struct behaviour behaviours[RUN_COUNT], enum category category)
{
    const struct map *before = &behaviours[BEFORE].facts[category];
    const struct map *after = &behaviours[AFTER].facts[category];
    strings names = {0};

    map_each(entry, before)
        strings_add(&names, entry->key);
    map_each(entry, after)
        if (!map_get(before, bytes_of(entry->key)))
            strings_add(&names, entry->key);

    strings_sort(&names);
    return names;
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

static void compare_category(const struct run_comparison *comparison,
                             const struct behaviour behaviours[RUN_COUNT], enum category category)
{
    unsigned aspects = categories[category].aspects;
    AUTO(strings) strings names = fact_names(behaviours, category);
    AUTO_FREE char *gap_before = model_gap(comparison->runs[BEFORE], aspects).reason;
    AUTO_FREE char *gap_after = model_gap(comparison->runs[AFTER], aspects).reason;

    if (gap_before || gap_after)
        add_difference(comparison, categories[category].name, "(what was not seen)", gap_before ?: "complete",
                       gap_after ?: "complete", DIFFERENCE_WEIGHT_UNDECIDED);

    vec_each(name, &names) {
        AUTO_FREE char *before = behaviour_value(&behaviours[BEFORE], category, *name);
        AUTO_FREE char *after = behaviour_value(&behaviours[AFTER], category, *name);
        enum difference_weight weight =
            weigh_fact(category, before, after, gap_before != NULL, gap_after != NULL);

        if (weight != DIFFERENCE_WEIGHT_NONE)
            add_difference(comparison, categories[category].name, *name, before, after, weight);
    }
}

static bool exceeds_threshold(const struct run_comparison *comparison, double change, double whole)
{
    double threshold = comparison->options->threshold;
    return threshold >= 0 && 100 * change > threshold * whole;
}

static struct shown show_nanoseconds(uint64_t time)
{
    return show_duration((int64_t)time);
}

static void compare_figure(const struct run_comparison *comparison, const char *name, uint64_t before,
                           uint64_t after, uint64_t noise, struct shown (*show)(uint64_t value))
{
    if (!before && !after)
        return;

    AUTO(buf) struct buf shown_after = {0};
    double change = (double)after - (double)before;
    buf_puts(&shown_after, show(after).text);
    if (before && before != after)
        buf_printf(&shown_after, " (%+.0f%%)", 100 * change / (double)before);

    bool counts = fabs(change) > (double)noise && exceeds_threshold(comparison, fabs(change), (double)before);
    add_difference(comparison, "figure", name, show(before).text, buf_text(&shown_after),
                   counts ? DIFFERENCE_WEIGHT_DIFFERS : DIFFERENCE_WEIGHT_SHOWN);
}

static void compare_figures(const struct run_comparison *comparison)
{
    struct figures before = model_figures(comparison->runs[BEFORE]);
    struct figures after = model_figures(comparison->runs[AFTER]);
    uint64_t period =
        (uint64_t)MAX(comparison->runs[BEFORE]->samples.period, comparison->runs[AFTER]->samples.period);

    compare_figure(comparison, "wall time", before.wall_time, after.wall_time, WALL_TIME_NOISE,
                   show_nanoseconds);
    compare_figure(comparison, "CPU time", before.cpu_time, after.cpu_time, CPU_TIME_NOISE_SAMPLES * period,
                   show_nanoseconds);
    compare_figure(comparison, "peak memory", before.peak_memory, after.peak_memory, MEMORY_NOISE, show_size);
    compare_figure(comparison, "bytes read", before.read, after.read, DATA_NOISE, show_size);
    compare_figure(comparison, "bytes written", before.written, after.written, DATA_NOISE, show_size);
    compare_figure(comparison, "bytes sent", before.sent, after.sent, DATA_NOISE, show_size);
    compare_figure(comparison, "bytes received", before.received, after.received, DATA_NOISE, show_size);
}

/* A function counts if its own time changed by the threshold's share of the whole CPU time, and by more than
 * chance. */
static void compare_function(const struct run_comparison *comparison, struct bytes key)
{
    double times[RUN_COUNT];
    double variance = 0, whole = 0;

    for (size_t run = 0; run < RUN_COUNT; run++) {
        const struct samples *samples = &comparison->runs[run]->samples;
        const struct cost *cost = map_get(&samples->functions, key);
        double period = (double)samples->period;

        /* A count of samples has a variance equal to itself. One more sample keeps that above zero. */
        times[run] = cost ? (double)cost->self * period : 0;
        variance += (times[run] + period) * period;
        whole = MAX(whole, (double)samples->count * period);
    }

    double longer = MAX(times[BEFORE], times[AFTER]);
    if (longer < whole / HOT_FUNCTION_DIVISOR || longer < HOT_FUNCTION_TIME)
        return;

    double change = fabs(times[AFTER] - times[BEFORE]);
    bool counts =
        exceeds_threshold(comparison, change, whole) && change > FUNCTION_NOISE_DEVIATIONS * sqrt(variance);
    add_difference(comparison, "function", key.data,
                   show_duration((int64_t)MIN(times[BEFORE], LONGEST_TIME)).text,
                   show_duration((int64_t)MIN(times[AFTER], LONGEST_TIME)).text,
                   counts ? DIFFERENCE_WEIGHT_DIFFERS : DIFFERENCE_WEIGHT_SHOWN);
}

/* Returns the function's key in samples->functions: its name, a NUL and its library. Both members point into
 * that key. */
static struct bytes function_key(const struct cost *cost)
{
    return (struct bytes){cost->name, (size_t)(strchr(cost->library, '\0') - cost->name)};
}

static void compare_functions(const struct run_comparison *comparison)
{
    struct map hot = {0}; /* a set of keys */

    if (!(comparison->runs[BEFORE]->covered & comparison->runs[AFTER]->covered & ASPECT_SAMPLES))
        return;

    for (size_t run = 0; run < RUN_COUNT; run++) {
        costs ranked = samples_ranked(&comparison->runs[run]->samples.functions);
        for (size_t i = 0; i < MIN(ranked.count, HOT_FUNCTIONS); i++)
            map_put(&hot, function_key(ranked.at[i]));
        free(ranked.at);
    }

    map_each(entry, &hot)
        compare_function(comparison, (struct bytes){entry->key, entry->size});
    map_clear(&hot, NULL);
}

void diff_models(const struct model *before, const struct model *after, const struct diff_options *options,
                 struct diff *diff)
{
    struct run_comparison comparison = {
        .runs = {[BEFORE] = before, [AFTER] = after}, .options = options, .diff = diff};
    struct behaviour behaviours[RUN_COUNT] = {0};

    behaviour_of(before, &options->ignored, &behaviours[BEFORE]);
    behaviour_of(after, &options->ignored, &behaviours[AFTER]);

    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        compare_category(&comparison, behaviours, category);
    compare_figures(&comparison);
    compare_functions(&comparison);

    behaviour_cleanup(&behaviours[BEFORE]);
    behaviour_cleanup(&behaviours[AFTER]);
}

/* Returns the character with which the difference's line begins. */
static char sign_of(const struct difference_fields *difference)
{
    enum difference_weight weight = difference_weight_of(difference->weight);

    if (weight == DIFFERENCE_WEIGHT_SHOWN)
        return ' ';
    if (weight == DIFFERENCE_WEIGHT_UNDECIDED)
        return '?';
    if (*difference->before && *difference->after)
        return '~';
    return *difference->after ? '+' : '-';
}

static const char *colour_of(char sign)
{
    switch (sign) {
    case ' ':
        return "";
    case '+':
        return COLOUR_GREEN;
    case '-':
        return COLOUR_RED;
    default:
        return COLOUR_YELLOW;
    }
}

static void add_escaped(struct buf *out, const char *prefix, const char *text)
{
    buf_puts(out, prefix);
    text_escape(out, bytes_of(text));
}

static void format_difference(struct buf *out, const struct difference_fields *difference, bool colour)
{
    char sign = sign_of(difference);
    bool both = *difference->before && *difference->after;

    buf_printf(out, "%s%c %-8s%s", colour ? colour_of(sign) : "", sign, difference->category,
               colour ? COLOUR_RESET : "");
    add_escaped(out, " ", difference->name);

    if (both && strlen(difference->before) + strlen(difference->after) > INLINE_VALUES_LIMIT) {
        add_escaped(out, "\n      was ", difference->before);
        add_escaped(out, "\n      now ", difference->after);
    } else {
        add_escaped(out, ": ", difference->before);
        add_escaped(out, both ? " -> " : "", difference->after);
    }
    buf_char(out, '\n');
}

void diff_text(struct buf *out, const struct diff *diff, bool colour)
{
    vec_each(event, &diff->differences)
        format_difference(out, &(*event)->difference, colour);

    if (diff->differing)
        buf_printf(out, "The runs differ in %zu way%s.\n", diff->differing, plural(diff->differing));
    else if (diff->undecided)
        buf_puts(out, "No difference shows, but the evidence cannot rule one out.\n");
    else
        buf_puts(out, "The runs behaved the same.\n");
}

void diff_cleanup(struct diff *diff)
{
    events_cleanup(&diff->differences);
}
