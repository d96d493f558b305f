#include "judge/diff/diff.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/diff/behaviour.h"

#define HOT_FUNCTIONS 5

enum weight {
    SHOWN,
    UNDECIDED,
    DIFFERS
};

static const struct {
    const char *name;
    unsigned aspects;
} categories[CATEGORY_COUNT] = {{"command", ASPECT_COMMANDS},
                                {"read", ASPECT_READS},
                                {"change", ASPECT_CHANGES},
                                {"peer", ASPECT_NETWORK},
                                {"verdict"}};

struct comparing {
    const struct model *runs[2];
    const struct diff_options *options;
    struct diff *diff;
};

int parse_threshold(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end == text || !(*percent >= 0) || (*end && !streq(end, "%"))
               ? fail("'%s' is not a percentage such as 10%%", text)
               : 0;
}

static void add(const struct comparing *comparing, const char *category, const char *name, const char *before,
                const char *after, enum weight weight)
{
    static const char *const weights[] = {"shown", "undecided", "differs"};
    struct event event = {
        .type = EVENT_DIFFERENCE,
        .time = comparing->runs[1]->latest,
        .difference = {
            .category = category, .name = name, .before = before, .after = after, .weight = weights[weight]}};
    vec_push(&comparing->diff->differences, event_clone(&event));
    comparing->diff->differing += weight == DIFFERS;
    comparing->diff->undecided += weight == UNDECIDED;
}

static void compare_category(const struct comparing *comparing, const struct behaviour runs[2],
                             enum category category)
{
    AUTO(strings) strings names = {0};
    AUTO_FREE char *first_gap = model_gap(comparing->runs[0], categories[category].aspects).reason;
    AUTO_FREE char *second_gap = model_gap(comparing->runs[1], categories[category].aspects).reason;
    for (size_t run = 0; run < 2; run++)
        map_each(entry, &runs[run].facts[category])
            if (!run || !map_get(&runs[0].facts[category], bytes_of(entry->key)))
                strings_add(&names, entry->key);
    strings_sort(&names);
    if (first_gap || second_gap)
        add(comparing, categories[category].name, "(what was not seen)", first_gap ?: "complete",
            second_gap ?: "complete", UNDECIDED);
    vec_each(name, &names) {
        AUTO_FREE char *before = behaviour_value(&runs[0], category, *name);
        AUTO_FREE char *after = behaviour_value(&runs[1], category, *name);
        bool same = before && after && streq(before, after),
             unhashed = before && after && (starts_with(before, UNHASHED) || starts_with(after, UNHASHED));
        /* What one run lacks may only be missing from its evidence; and a claim made of one run says nothing
         * of the other. */
        bool doubtful = (first_gap && (!before || strstr(before, "still running"))) ||
                        (second_gap && (!after || strstr(after, "still running"))) ||
                        (unhashed && (same || starts_with(before, UNHASHED) != starts_with(after, UNHASHED)));
        if (!same || unhashed)
            add(comparing, categories[category].name, *name, before, after,
                category == CATEGORY_VERDICT && !(before && after) ? SHOWN
                : doubtful                                         ? UNDECIDED
                                                                   : DIFFERS);
    }
}

/* A change smaller than `noise` never counts, whatever share of a small figure it is. */
static void compare_figure(const struct comparing *comparing, const char *name, const uint64_t values[2],
                           uint64_t noise, bool is_time)
{
    double before = (double)values[0], change = (double)values[1] - before,
           threshold = comparing->options->threshold;
    struct shown first = is_time ? show_duration((int64_t)values[0]) : show_size(values[0]);
    AUTO(buf) struct buf second = {0};
    buf_puts(&second, (is_time ? show_duration((int64_t)values[1]) : show_size(values[1])).text);
    if (values[0] && values[0] != values[1])
        buf_printf(&second, " (%+.0f%%)", 100 * change / before);
    bool counts = threshold >= 0 && fabs(change) > (double)noise && 100 * fabs(change) > threshold * before;
    if (values[0] || values[1])
        add(comparing, "figure", name, first.text, buf_text(&second), counts ? DIFFERS : SHOWN);
}

static void compare_figures(const struct comparing *comparing)
{
    struct figures figures[2] = {model_figures(comparing->runs[0]), model_figures(comparing->runs[1])};
    uint64_t period = (uint64_t)MAX(comparing->runs[0]->samples.period, comparing->runs[1]->samples.period);
#define BOTH(member) ((uint64_t[]){figures[0].member, figures[1].member})
    compare_figure(comparing, "wall time", BOTH(wall_time), 20 * MILLISECOND, true);
    compare_figure(comparing, "CPU time", BOTH(cpu_time), 10 * period, true);
    compare_figure(comparing, "peak memory", BOTH(peak_memory), 2 * MIB, false);
    compare_figure(comparing, "bytes read", BOTH(read), 4 * KIB, false);
    compare_figure(comparing, "bytes written", BOTH(written), 4 * KIB, false);
    compare_figure(comparing, "bytes sent", BOTH(sent), 4 * KIB, false);
    compare_figure(comparing, "bytes received", BOTH(received), 4 * KIB, false);
}

/* A function counts if its own time changed by the threshold's share of the whole, and by more than chance.
 */
static void compare_function(const struct comparing *comparing, struct bytes key)
{
    double times[2], variance = 0, whole = 0, threshold = comparing->options->threshold;
    for (size_t run = 0; run < 2; run++) {
        const struct samples *samples = &comparing->runs[run]->samples;
        const struct cost *cost = map_get(&samples->functions, key);
        times[run] = cost ? (double)cost->self * (double)samples->period : 0;
        variance += (times[run] + (double)samples->period) * (double)samples->period;
        whole = MAX(whole, (double)samples->count * (double)samples->period);
    }
    double change = fabs(times[1] - times[0]);
    bool counts = threshold >= 0 && 100 * change > threshold * whole && change > 4 * sqrt(variance);
    if (MAX(times[0], times[1]) >= whole / 20 && MAX(times[0], times[1]) >= 20 * MILLISECOND)
        add(comparing, "function", key.data, show_duration((int64_t)MIN(times[0], 9e18)).text,
            show_duration((int64_t)MIN(times[1], 9e18)).text, counts ? DIFFERS : SHOWN);
}

static void compare_functions(const struct comparing *comparing)
{
    struct map hot = {0};
    for (size_t run = 0; run < 2; run++) {
        costs ranked = samples_ranked(&comparing->runs[run]->samples.functions);
        for (size_t i = 0; i < MIN(ranked.count, HOT_FUNCTIONS); i++)
            map_put(&hot, (struct bytes){ranked.at[i]->name,
                                         (size_t)(strchr(ranked.at[i]->library, '\0') - ranked.at[i]->name)});
        free(ranked.at);
    }
    map_each(entry, &hot)
        if (comparing->runs[0]->covered & comparing->runs[1]->covered & ASPECT_SAMPLES)
            compare_function(comparing, (struct bytes){entry->key, entry->size});
    map_clear(&hot, NULL);
}

void diff_models(const struct model *before, const struct model *after, const struct diff_options *options,
                 struct diff *diff)
{
    struct comparing comparing = {.runs = {before, after}, .options = options, .diff = diff};
    struct behaviour runs[2] = {0};
    for (size_t run = 0; run < 2; run++)
        behaviour_of(comparing.runs[run], &options->ignored, &runs[run]);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        compare_category(&comparing, runs, category);
    compare_figures(&comparing);
    compare_functions(&comparing);
    behaviour_cleanup(&runs[0]);
    behaviour_cleanup(&runs[1]);
}

static void add_escaped(struct buf *out, const char *prefix, const char *text)
{
    buf_puts(out, prefix);
    text_escape(out, bytes_of(text));
}

void diff_text(struct buf *out, const struct diff *diff, bool colour)
{
    vec_each(event, &diff->differences) {
        const struct difference_fields *difference = &(*event)->difference;
        bool both = *difference->before && *difference->after;
        char sign = (char)(streq(difference->weight, "shown")       ? ' '
                           : streq(difference->weight, "undecided") ? '?'
                           : both                                   ? '~'
                           : *difference->after                     ? '+'
                                                                    : '-');
        if (colour && sign != ' ')
            buf_printf(out, "\033[%dm", sign == '+' ? 32 : sign == '-' ? 31 : 33);
        buf_printf(out, "%c %-8s%s", sign, difference->category, colour ? "\033[0m" : "");
        add_escaped(out, " ", difference->name);
        bool long_values = both && strlen(difference->before) + strlen(difference->after) > 60;
        add_escaped(out, long_values ? "\n      was " : ": ", difference->before);
        add_escaped(out, long_values ? "\n      now " : both ? " -> " : "", difference->after);
        buf_char(out, '\n');
    }
    if (diff->differing)
        buf_printf(out, "The runs differ in %zu way%s.\n", diff->differing, plural(diff->differing));
    else
        buf_puts(out, diff->undecided ? "No difference shows, but the evidence cannot rule one out.\n"
                                      : "The runs behaved the same.\n");
}

void diff_cleanup(struct diff *diff)
{
    events_cleanup(&diff->differences);
}
