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

struct run_outline {
    struct behaviour behaviour;
    char *gaps[CATEGORY_COUNT]; /* why facts of the category may be missing, or NULL */
    struct figures figures;
    int64_t latest;

    bool sampled;
    uint64_t sample_count;
    int64_t sample_period;
    struct map self_samples; /* a count (uint64_t), by the function's key in samples->functions */
    struct map hottest;      /* a set of such keys */
};

struct run_comparison {
    const struct run_outline *runs[RUN_COUNT];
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

/* Returns the sorted names of the facts that either run has. They are borrowed, so only `at` is to be freed.
 */
static strings fact_names(const struct run_outline *const runs[RUN_COUNT], enum category category)
{
    const struct map *before = &runs[BEFORE]->behaviour.facts[category];
    const struct map *after = &runs[AFTER]->behaviour.facts[category];
    strings names = {0};

    map_each(entry, before)
        vec_push(&names, entry->key);
    map_each(entry, after)
        if (!map_get(before, bytes_of(entry->key)))
            vec_push(&names, entry->key);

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

static void compare_category(const struct run_comparison *comparison, enum category category)
{
    const struct run_outline *const *runs = comparison->runs;
    const char *gap_before = runs[BEFORE]->gaps[category], *gap_after = runs[AFTER]->gaps[category];
    strings names = fact_names(runs, category);

    if (gap_before || gap_after)
        add_difference(comparison, categories[category].name, "(what was not seen)", gap_before ?: "complete",
                       gap_after ?: "complete", DIFFERENCE_WEIGHT_UNDECIDED);

    vec_each(name, &names) {
        AUTO_FREE char *before = behaviour_value(&runs[BEFORE]->behaviour, category, *name);
        AUTO_FREE char *after = behaviour_value(&runs[AFTER]->behaviour, category, *name);
        enum difference_weight weight =
            weigh_fact(category, before, after, gap_before != NULL, gap_after != NULL);

        if (weight != DIFFERENCE_WEIGHT_NONE)
            add_difference(comparison, categories[category].name, *name, before, after, weight);
    }
    free(names.at);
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
    struct figures before = comparison->runs[BEFORE]->figures;
    struct figures after = comparison->runs[AFTER]->figures;
    uint64_t period =
        (uint64_t)MAX(comparison->runs[BEFORE]->sample_period, comparison->runs[AFTER]->sample_period);

    /* What one recording did not collect is not zero. */
    unsigned in_one_only = before.covered ^ after.covered;

    compare_figure(comparison, "wall time", before.wall_time, after.wall_time, WALL_TIME_NOISE,
                   show_nanoseconds);
    if (!(in_one_only & ASPECT_SAMPLES))
        compare_figure(comparison, "CPU time", before.cpu_time, after.cpu_time,
                       CPU_TIME_NOISE_SAMPLES * period, show_nanoseconds);
    compare_figure(comparison, "peak memory", before.peak_memory, after.peak_memory, MEMORY_NOISE, show_size);
    if (!before.read_unknown && !after.read_unknown)
        compare_figure(comparison, "bytes read", before.read, after.read, DATA_NOISE, show_size);
    compare_figure(comparison, "bytes written", before.written, after.written, DATA_NOISE, show_size);
    compare_figure(comparison, "bytes sent", before.sent, after.sent, DATA_NOISE, show_size);
    if (!(in_one_only & ASPECT_PACKETS))
        compare_figure(comparison, "bytes received", before.received, after.received, DATA_NOISE, show_size);
}

/* A function counts if its own time changed by the threshold's share of the whole CPU time, and by more than
 * chance. */
static void compare_function(const struct run_comparison *comparison, struct bytes key)
{
    double times[RUN_COUNT];
    double variance = 0, whole = 0;

    for (size_t run = 0; run < RUN_COUNT; run++) {
        const struct run_outline *outline = comparison->runs[run];
        const uint64_t *self = map_get(&outline->self_samples, key);
        double period = (double)outline->sample_period;

        /* A count of samples has a variance equal to itself. One more sample keeps that above zero. */
        times[run] = self ? (double)*self * period : 0;
        variance += (times[run] + period) * period;
        whole = MAX(whole, (double)outline->sample_count * period);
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
    const struct run_outline *const *runs = comparison->runs;
    if (!runs[BEFORE]->sampled || !runs[AFTER]->sampled)
        return;

    for (size_t run = 0; run < RUN_COUNT; run++) {
        map_each(entry, &runs[run]->hottest) {
            struct bytes key = {entry->key, entry->size};

            if (run == BEFORE || !set_has(&runs[BEFORE]->hottest, key))
                compare_function(comparison, key);
        }
    }
}

static void outline_samples(struct run_outline *outline, const struct samples *samples)
{
    costs ranked = samples_ranked(&samples->functions);

    outline->sample_count = samples->count;
    outline->sample_period = samples->period;
    for (size_t i = 0; i < ranked.count; i++) {
        struct bytes key = function_key(ranked.at[i]);
        uint64_t *self = map_make(&outline->self_samples, key, sizeof(*self));

        *self = ranked.at[i]->self;
        if (i < HOT_FUNCTIONS)
            set_add(&outline->hottest, key);
    }
    free(ranked.at);
}

struct run_outline *run_outline_of(const struct model *model, const struct diff_options *options)
{
    struct run_outline *outline = NEW(struct run_outline);

    behaviour_of(model, &options->ignored, &outline->behaviour);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        outline->gaps[category] = model_gap(model, categories[category].aspects).reason;
    outline->figures = model_figures(model);
    outline->latest = model->latest;
    outline->sampled = model->covered & ASPECT_SAMPLES;
    outline_samples(outline, &model->samples);
    return outline;
}

struct run_outline *run_outline_read(struct judged *run, const struct diff_options *options)
{
    if (judged_read(run, NULL) < 0)
        return NULL;

    struct run_outline *outline = run_outline_of(judge_model(run->judge), options);
    judge_free(TAKE(run->judge));
    return outline;
}

void run_outline_free(struct run_outline *outline)
{
    if (!outline)
        return;

    behaviour_cleanup(&outline->behaviour);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        free(outline->gaps[category]);
    map_cleanup(&outline->self_samples);
    set_cleanup(&outline->hottest);
    free(outline);
}

void diff_runs(const struct run_outline *before, const struct run_outline *after,
               const struct diff_options *options, struct diff *diff)
{
    struct run_comparison comparison = {
        .runs = {[BEFORE] = before, [AFTER] = after}, .options = options, .diff = diff};

    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        compare_category(&comparison, category);
    compare_figures(&comparison);
    compare_functions(&comparison);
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
