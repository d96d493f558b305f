/*
 * A replay has reproduced if the command ended in the same way, and if ks-diff finds no difference in its
 * output, its commands or the files that it leaves. What was read and who was contacted do not count. Those
 * differ for the mere reason that the machine does, and if they matter, it shows in the rest.
 *
 * ks-diff is lenient with output, since it is meant for runs on other terminals and with other schedules. A
 * replay has less excuse, so review_stream() holds that against the digests of the whole streams.
 */
#include "run/replay/outcome.h"

#include <fnmatch.h>

#include "base/text.h"
#include "judge/diff/differences.h"
#include "run/replay/likely_causes.h"

#define SHOWN_DIFFERENCE_LIMIT 5
#define SHOWN_CAUSE_LIMIT 5
#define VALUE_WIDTH_LIMIT 300

/* Git's index has the inode numbers and times of new files. What else is in it shows in what git does next.
 */
static bool is_git_index(const struct difference_fields *difference)
{
    static const char *const patterns[] = {"*.git/index", "*.git/worktrees/*/index", "*.git/modules/*/index"};

    for (size_t i = 0; i < LENGTH(patterns); i++)
        if (streq(difference->category, "change") && fnmatch(patterns[i], difference->name, 0) == 0)
            return true;
    return false;
}

/* Joined streams are named "stdout and stderr". */
static bool is_ignored_output(const struct difference_fields *difference, const struct diff_options *options)
{
    return streq(difference->category, "output") &&
           ((strstr(difference->name, "stdout") && strings_contain(&options->ignored, "/dev/stdout")) ||
            (strstr(difference->name, "stderr") && strings_contain(&options->ignored, "/dev/stderr")));
}

static bool counts(const struct difference_fields *difference, const struct diff_options *options)
{
    if (is_git_index(difference) || is_ignored_output(difference, options))
        return false;
    return streq(difference->category, "command") || streq(difference->category, "change") ||
           streq(difference->category, "output");
}

/* The two runs have different clocks, so what the replay lacks comes after what it has. Its own end comes
 * last. */
static int compare_order(const void *left, const void *right, void *replayed_run)
{
    const struct compared_run *replayed = replayed_run;
    const struct event *pair[] = {*(struct event *const *)left, *(struct event *const *)right};
    int ranks[LENGTH(pair)];

    for (size_t i = 0; i < LENGTH(pair); i++) {
        bool is_end = pair[i]->time == replayed->exited_at && streq(pair[i]->difference.category, "command");
        bool is_missing = !*pair[i]->difference.after || pair[i]->time > replayed->end->time;

        ranks[i] = is_end ? 2 : is_missing;
    }
    return COMPARE(ranks[0], ranks[1]) ?: COMPARE(pair[0]->time, pair[1]->time) ?: strcmp(pair[0]->difference.name, pair[1]->difference.name);
}

static void take_differences(events *taken, const struct diff *diff, enum difference_weight weight,
                             struct compared_run *replayed, const struct diff_options *options)
{
    vec_each(event, &diff->differences)
        if (counts(&(*event)->difference, options) &&
            difference_weight_of((*event)->difference.weight) == weight)
            vec_push(taken, event_clone(*event));
    if (taken->count)
        qsort_r(taken->at, taken->count, sizeof(*taken->at), compare_order, replayed);
}

/* ks-diff has at most one difference for a stream, whose name may go on with a remark in brackets. */
static struct difference_fields *find_stream_difference(struct diff *diff, const char *stream)
{
    AUTO_FREE char *with_remark = xprintf("%s (", stream);

    vec_each(event, &diff->differences) {
        struct difference_fields *difference = &(*event)->difference;

        if (streq(difference->category, "output") &&
            (streq(difference->name, stream) || starts_with(difference->name, with_remark)))
            return difference;
    }
    return NULL;
}

static char *describe_stream(const struct exact_stream *stream)
{
    AUTO_FREE char *digest = digest_text(&stream->digest);

    return xprintf("%s bytes, sha256 %s", show_count(stream->size).text, digest);
}

static void add_stream_difference(struct diff *diff, const char *name, const char *remark,
                                  const struct exact_stream *before, const struct exact_stream *after)
{
    AUTO_FREE char *title = xprintf("%s (%s)", name, remark);
    AUTO_FREE char *old = describe_stream(before);
    AUTO_FREE char *new = describe_stream(after);

    diff_add(diff,
             (struct difference_fields){.category = "output", .name = title, .before = old, .after = new},
             DIFFERENCE_WEIGHT_DIFFERS);
}

/* What decides how much a variation in the output means. */
struct output_review {
    const struct compared_run *recorded, *replayed;
    bool order_may_vary;
    bool is_altered; /* by --with or --env, which may then be its cause */
};

static enum difference_weight weigh_variation(const struct output_review *review,
                                              enum output_variation variation)
{
    if (variation >= VARIES_IN_SCHEDULE && !review->order_may_vary)
        return DIFFERENCE_WEIGHT_DIFFERS;
    if (variation == VARIES_BY_EXCHANGE)
        return DIFFERENCE_WEIGHT_UNDECIDED;
    return variation > VARIES_IN_NOISE && review->is_altered ? DIFFERENCE_WEIGHT_UNDECIDED
                                                             : DIFFERENCE_WEIGHT_SHOWN;
}

static void review_stream(struct diff *diff, const struct output_review *review, enum line_channel channel)
{
    const struct exact_stream *before = &review->recorded->output.streams[channel];
    const struct exact_stream *after = &review->replayed->output.streams[channel];
    const char *name = exact_output_name(&review->recorded->output, channel);
    struct difference_fields *found = find_stream_difference(diff, name);
    enum difference_weight weight = found ? difference_weight_of(found->weight) : DIFFERENCE_WEIGHT_NONE;

    if (exact_streams_are_identical(before, after))
        weight = DIFFERENCE_WEIGHT_NONE;
    else if (exact_streams_have_same_lines(before, after))
        weight = weigh_variation(review, MAX(diff->output_variations[channel], VARIES_IN_SCHEDULE));
    else if (weight == DIFFERENCE_WEIGHT_SHOWN)
        weight = weigh_variation(review, diff->output_variations[channel]);

    if (found)
        found->weight = difference_weight_name(weight);
    if ((!found || diff->output_variations[channel]) && !exact_streams_have_same_controls(before, after))
        add_stream_difference(diff, name, "in carriage returns, terminal sequences or its last newline",
                              before, after);
}

/* Without the whole output of both runs, their digests say nothing. */
static void review_output(struct diff *diff, const struct output_review *review)
{
    if (find_stream_difference(diff, DIFF_UNSEEN_NAME))
        return;
    for (enum line_channel channel = 0; channel < LINE_CHANNEL_COUNT; channel++)
        review_stream(diff, review, channel);
}

static enum end_reason end_reason_in(const struct compared_run *run)
{
    return run->end && !run->end->end.unfinished ? end_reason_of(run->end->end.reason) : END_REASON_NONE;
}

/* Why the two cannot be compared at all, or NULL. */
static const char *obstacle(const struct compared_run *recorded, const struct compared_run *replayed,
                            const struct replay_plan *plan)
{
    enum end_reason before = end_reason_in(recorded), after = end_reason_in(replayed);
    bool had_as_long = before == END_REASON_TIMEOUT && !recorded->end->end.stalled &&
                       plan->timeout >= plan->pack->start->pack.timeout;

    if (before != END_REASON_FINISHED && before != END_REASON_TIMEOUT)
        return "the recorded run was ended from outside, at a point that a replay cannot find again";
    if (after == END_REASON_TIMEOUT && !replayed->end->end.stalled && !had_as_long)
        return "the replay was stopped by --timeout, and may only be slower";
    return after == END_REASON_FINISHED || after == END_REASON_TIMEOUT ? NULL
                                                                       : "the replay did not run to its end";
}

static void add_gap_note(struct outcome *outcome, const char *run, const char *gap)
{
    AUTO_FREE char *note = xprintf("nothing is known to differ, but the %s has a blind spot: %s", run, gap);

    if (!streq(gap, "complete") && !strings_contain(&outcome->notes, note))
        strings_add(&outcome->notes, note);
}

/* One blind spot is mostly a gap in every category. This turns those differences into a note for each reason.
 */
static void explain_gaps(struct outcome *outcome)
{
    events others = {0};

    vec_each(event, &outcome->differences) {
        const struct difference_fields *difference = &(*event)->difference;

        if (!streq(difference->name, DIFF_UNSEEN_NAME) || streq(difference->category, "output"))
            continue;
        add_gap_note(outcome, "recording", difference->before);
        if (!streq(difference->before, difference->after))
            add_gap_note(outcome, "replay", difference->after);
    }

    vec_each(event, &outcome->differences)
        if (!outcome->notes.count || !streq((*event)->difference.name, DIFF_UNSEEN_NAME))
            vec_push(&others, event_clone(*event));
    events_cleanup(&outcome->differences);
    outcome->differences = others;
}

static enum output_variation greatest_variation(const struct diff *diff)
{
    enum output_variation greatest = VARIES_NOT;

    for (size_t i = 0; i < LENGTH(diff->output_variations); i++)
        greatest = MAX(greatest, diff->output_variations[i]);
    return greatest;
}

static void decide(struct outcome *outcome, const struct compared_run *recorded,
                   struct compared_run *replayed, const struct replay_attempt *attempt,
                   const struct diff_options *options)
{
    AUTO(diff) struct diff diff = {.timed = true};
    AUTO(buf) struct buf before = {0};

    compared_run_describe_end(recorded, &before);
    compared_run_describe_end(replayed, &outcome->headline);
    bool ends_alike = bytes_equal(buf_bytes(&before), buf_bytes(&outcome->headline));
    if (ends_alike)
        buf_puts(&outcome->headline, " in both runs");
    else
        buf_printf(&outcome->headline, "; in the recording: %s", buf_text(&before));

    outcome->kind = OUTCOME_UNKNOWN;
    const char *reason = obstacle(recorded, replayed, attempt->plan);
    if (reason) {
        strings_add(&outcome->notes, reason);
        return;
    }

    struct output_review review = {.recorded = recorded,
                                   .replayed = replayed,
                                   .order_may_vary = recorded->is_concurrent || replayed->is_concurrent,
                                   .is_altered = likely_causes_include_user(attempt)};
    diff_runs(recorded->outline, replayed->outline, options, &diff);
    review_output(&diff, &review);
    take_differences(&outcome->differences, &diff, DIFFERENCE_WEIGHT_DIFFERS, replayed, options);
    if (outcome->differences.count || !ends_alike) {
        outcome->kind = OUTCOME_DIVERGED;
        return;
    }

    take_differences(&outcome->differences, &diff, DIFFERENCE_WEIGHT_UNDECIDED, replayed, options);
    bool is_decided = !outcome->differences.count;
    explain_gaps(outcome);
    if (is_decided) {
        outcome->kind = OUTCOME_REPRODUCED;
        take_differences(&outcome->set_aside, &diff, DIFFERENCE_WEIGHT_SHOWN, replayed, options);
    } else if (greatest_variation(&diff) == VARIES_BY_EXCHANGE) {
        strings_add(
            &outcome->notes,
            "lines have exchanged places and their neighbours have not moved, which a schedule seldom does");
    } else if (review.is_altered && greatest_variation(&diff) > VARIES_IN_NOISE) {
        strings_add(&outcome->notes, "such a difference can arise by itself, or come from --with or --env");
    }
}

int outcome_find(struct outcome *outcome, const struct compared_run *recorded,
                 const struct replay_attempt *attempt, const struct diff_options *options)
{
    AUTO(compared_run) struct compared_run replayed = {0};
    AUTO_FREE char *path = attempt_evidence_path(attempt);
    if (compared_run_read(&replayed, path, options, NULL) < 0)
        return -1;

    decide(outcome, recorded, &replayed, attempt, options);
    if (outcome->kind == OUTCOME_DIVERGED)
        likely_causes_find(recorded, attempt,
                           outcome->differences.count ? &outcome->differences.at[0]->difference : NULL,
                           &outcome->causes);
    likely_causes_find_unused_fixes(attempt, &outcome->notes);
    return 0;
}

/* Text. */

static void add_line(struct buf *out, const char *label, const char *text)
{
    AUTO(buf) struct buf abridged = {0};

    text_abridge(&abridged, bytes_of(text), VALUE_WIDTH_LIMIT);
    buf_printf(out, "    %s", label);
    text_escape(out, buf_bytes(&abridged));
    buf_char(out, '\n');
}

static void add_difference(struct buf *out, const char *label, const struct difference_fields *difference)
{
    bool is_command = streq(difference->category, "command");
    const char *kind = streq(difference->category, "change") ? "the file " : "";
    const char *absent = is_command ? "not run" : "not changed";
    AUTO_FREE char *title = xprintf("%s%s", is_command ? "the command " : kind, difference->name);

    if (streq(difference->name, DIFF_UNSEEN_NAME))
        replace_string(&title, xstrdup("the output"));
    add_line(out, label, title);
    if (*difference->before || !streq(difference->category, "output"))
        add_line(out, "    recorded: ", *difference->before ? difference->before : absent);
    add_line(out, "    replayed: ", *difference->after ? difference->after : absent);
}

/* Of files and commands, ks-diff gives an example, and has the reason as the name. */
static void add_set_aside(struct buf *out, const struct difference_fields *difference)
{
    AUTO_FREE char *summary = xprintf("%s %s", difference->after, difference->name);

    if (streq(difference->category, "output"))
        add_difference(out, "set aside: ", difference);
    else
        add_line(out, "set aside: ", summary);
}

void outcome_text(struct buf *out, const struct outcome *outcome, const char *tally, bool colour)
{
    static const struct {
        const char *word, *colour;
    } kinds[] = {
        [OUTCOME_REPRODUCED] = {"REPRODUCED", "\033[32m"},
        [OUTCOME_DIVERGED] = {"DIVERGED", "\033[31m"},
        [OUTCOME_UNKNOWN] = {"UNKNOWN", "\033[33m"},
    };
    size_t count = outcome->differences.count, shown = tally ? 1 : SHOWN_DIFFERENCE_LIMIT;
    bool diverged = outcome->kind == OUTCOME_DIVERGED;

    buf_printf(out, "%s%s%s %s%s%.*s\n", colour ? kinds[outcome->kind].colour : "", kinds[outcome->kind].word,
               colour ? "\033[0m" : "", tally ?: "", tally ? ": " : "", (int)outcome->headline.size,
               outcome->headline.data);

    if (count)
        add_difference(out, diverged ? "first difference: " : "cannot judge ",
                       &outcome->differences.at[0]->difference);
    for (size_t i = 0; i < MIN(outcome->causes.count, SHOWN_CAUSE_LIMIT); i++)
        add_line(out, i ? "or: " : "likely cause: ", outcome->causes.at[i]);
    for (size_t i = 1; i < MIN(count, shown); i++)
        add_difference(out, diverged ? "then: " : "cannot judge ", &outcome->differences.at[i]->difference);
    if (count > shown)
        buf_printf(out, "    and %zu more; ks-diff lists them all for the evidence that -o keeps\n",
                   count - shown);
    vec_each(event, &outcome->set_aside)
        add_set_aside(out, &(*event)->difference);
    vec_each(note, &outcome->notes)
        add_line(out, "", *note);
}

void outcome_cleanup(struct outcome *outcome)
{
    buf_cleanup(&outcome->headline);
    events_cleanup(&outcome->differences);
    events_cleanup(&outcome->set_aside);
    strings_cleanup(&outcome->causes);
    strings_cleanup(&outcome->notes);
}
