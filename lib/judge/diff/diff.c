/*
 * Compares two runs: their facts (facts.c), their output (output.c), what may have made them differ
 * (causes.c), and here their figures and hot functions. Those vary from run to run, so they are only shown
 * unless there is a threshold.
 */
#include "judge/diff/diff.h"

#include <math.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/diff/causes.h"
#include "judge/diff/facts.h"
#include "judge/model/races.h"

#define RACE_LIMIT 20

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

struct run_outline {
    struct run_facts facts;
    struct run_inputs inputs;
    struct packed_files files;
    struct run_output output;
    bool output_known;      /* the evidence has all of it */
    struct map races;       /* the description of each, by the name of its file */
    struct map plain_names; /* of its temporary files; see struct normalizer */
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
    struct map fixed_names; /* the set of the plain names that both have */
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

static void add_difference(const struct run_comparison *comparison, const char *category, const char *name,
                           const char *before, const char *after, enum difference_weight weight)
{
    diff_add(comparison->diff,
             (struct difference_fields){.category = category, .name = name, .before = before, .after = after},
             weight);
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

static void outline_races(struct run_outline *outline, const struct model *model,
                          const struct run_details *details, const globs *ignored)
{
    AUTO(races) races found = races_find(model);

    vec_each(race, &found) {
        AUTO_FREE char *name = run_details_name(details, race->path);

        if (outline->races.entries.count < RACE_LIMIT && !globs_match(ignored, race->path) &&
            !map_get(&outline->races, bytes_of(name)))
            map_put(&outline->races, bytes_of(name))->value = TAKE(race->description);
    }
}

struct run_outline *run_outline_of(const struct model *model, struct run_details *details,
                                   const struct diff_options *options)
{
    struct run_outline *outline = NEW(struct run_outline);
    AUTO(globs) globs ignored = {0};

    globs_add_typed(&ignored, model_directory(model), &options->ignored);
    run_details_finish(details, model);
    run_facts_of(model, details, &options->ignored, &outline->facts);
    run_inputs_of(model, details, &ignored, &outline->inputs);
    outline_races(outline, model, details, &ignored);
    packed_files_of(details, &outline->files);

    outline->output = details->output;
    details->output = (struct run_output){0};
    outline->plain_names = details->normalizer.plain_names;
    details->normalizer.plain_names = (struct map){0};
    outline->output_known = !model_has_gap(model, ASPECT_OUTPUT);

    outline->figures = model_figures(model);
    outline->latest = model->latest;
    outline->sampled = model->covered & ASPECT_SAMPLES;
    outline_samples(outline, &model->samples);
    return outline;
}

/* A sink in front of the judge's. */
struct run_reader {
    struct sink sink, *next;
    struct run_details *details;
};

static int take_event(struct sink *sink, const struct event *event)
{
    struct run_reader *reader = CONTAINER_OF(sink, struct run_reader, sink);

    run_details_observe(reader->details, event);
    return reader->next->take(reader->next, event);
}

struct run_outline *run_outline_read_packed(struct judged *run, const struct diff_options *options,
                                            struct pack_watch *watch)
{
    AUTO(run_details) struct run_details details = {0};
    struct run_reader reader = {.sink = {take_event}, .next = judge_sink(run->judge), .details = &details};

    if (watch)
        pack_watch_start(watch, run->input);
    if (judged_read(run, &reader.sink) < 0)
        return NULL;
    if (watch)
        details.pack = pack_watch_finish(watch, run->input);

    struct run_outline *outline = run_outline_of(judge_model(run->judge), &details, options);
    judge_free(TAKE(run->judge));
    return outline;
}

struct run_outline *run_outline_read(struct judged *run, const struct diff_options *options)
{
    return run_outline_read_packed(run, options, NULL);
}

const struct packed_files *run_outline_files(const struct run_outline *outline)
{
    return &outline->files;
}

void run_outline_free(struct run_outline *outline)
{
    if (!outline)
        return;

    run_facts_cleanup(&outline->facts);
    run_inputs_cleanup(&outline->inputs);
    packed_files_cleanup(&outline->files);
    run_output_cleanup(&outline->output);
    map_cleanup(&outline->races);
    set_cleanup(&outline->plain_names);
    map_cleanup(&outline->self_samples);
    set_cleanup(&outline->hottest);
    free(outline);
}

/* A race that did no harm this time is still worth knowing, so those of either run are shown. */
static void show_races(const struct run_comparison *comparison)
{
    const struct run_outline *const *runs = comparison->runs;

    for (size_t run = 0; run < RUN_COUNT; run++) {
        map_each(entry, &runs[run]->races) {
            const char *before = map_get(&runs[BEFORE]->races, bytes_of(entry->key));
            const char *after = map_get(&runs[AFTER]->races, bytes_of(entry->key));
            if (run == AFTER && before)
                continue;

            comparison->diff->races++;
            add_difference(comparison, "race", entry->key, before ?: "none seen", after ?: "none seen",
                           DIFFERENCE_WEIGHT_SHOWN);
        }
    }
}

static void compare_printed(const struct run_comparison *comparison)
{
    const struct run_outline *before = comparison->runs[BEFORE], *after = comparison->runs[AFTER];

    if (before->output_known && after->output_known) {
        compare_output(&before->output, &after->output, &comparison->fixed_names, comparison->options,
                       comparison->diff);
        return;
    }

    comparison->diff->output_unknown = true;
    diff_add_optional(comparison->diff, comparison->options,
                      (struct difference_fields){.category = "output",
                                                 .name = DIFF_UNSEEN_NAME,
                                                 .before = before->output_known ? "complete" : "incomplete",
                                                 .after = after->output_known ? "complete" : "incomplete"},
                      DIFFERENCE_WEIGHT_UNDECIDED);
}

/* Moves the differences from `first` on to the start of the list. */
static void move_to_front(events *list, size_t first)
{
    events rotated = {0};

    for (size_t i = 0; i < list->count; i++)
        vec_push(&rotated, list->at[(first + i) % list->count]);
    free(list->at);
    *list = rotated;
}

void diff_runs(const struct run_outline *before, const struct run_outline *after,
               const struct diff_options *options, struct diff *diff)
{
    struct run_comparison comparison = {
        .runs = {[BEFORE] = before, [AFTER] = after}, .options = options, .diff = diff};

    /* A name that both runs gave to a temporary file was not made up for one of them. It may be a test's. */
    map_each(entry, &before->plain_names)
        if (set_has(&after->plain_names, bytes_of(entry->key)))
            set_add(&comparison.fixed_names, bytes_of(entry->key));

    diff->time = after->latest;
    show_races(&comparison);
    compare_printed(&comparison);
    compare_facts(&before->facts, &after->facts, &comparison.fixed_names, diff);
    set_cleanup(&comparison.fixed_names);
    bool has_effects = diff->differing || diff->output_differs;
    compare_figures(&comparison);
    compare_functions(&comparison);

    /* The causes are found last, since the weakest are worth naming only if there is something to explain. */
    size_t first_cause = diff->differences.count;
    find_causes(&before->inputs, &after->inputs, options, has_effects, diff);
    move_to_front(&diff->differences, first_cause);
}
