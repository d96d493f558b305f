/*
 * Parallel jobs print in any order, so comparing line by line would stop at the first two that changed
 * places. Instead, each line of one run is paired off with an equal line of the other, first as it is and
 * then normalized. The place where the outputs differ is the first line of each that is left over.
 */
#include "judge/diff/output.h"

#include "base/text.h"
#include "judge/diff/differences.h"

#define OUTPUT_SIZE_LIMIT (8 * MIB)
#define OUTPUT_LINE_LIMIT 200000
/* A long line is shown from a little before the first byte that differs. */
#define SHOWN_WIDTH 200
#define SHOWN_LEAD 60
#define CORE_NOTICE " (core dumped)"

static void take_line(void *context, const struct line *line)
{
    struct run_output *output = context;
    enum output_stream stream = output_stream_of(line->stream);
    struct printed_lines *channel = &output->channels[LINE_CHANNEL_STDOUT];

    output->merged |= stream == OUTPUT_STREAM_BOTH;
    if (stream == OUTPUT_STREAM_STDERR)
        channel = &output->channels[LINE_CHANNEL_STDERR];
    else if (stream == OUTPUT_STREAM_TERMINAL)
        channel = &output->channels[LINE_CHANNEL_TERMINAL];

    channel->cut |= channel->texts.size > OUTPUT_SIZE_LIMIT || channel->lines.count == OUTPUT_LINE_LIMIT;
    if (channel->cut)
        return;

    AUTO(buf) struct buf plain = {0};
    text_strip_terminal(&plain, line->text);
    vec_push(&channel->lines, (struct printed_line){.text = channel->texts.size, .time = line->time});
    for (size_t i = 0; i < plain.size; i++) {
        if (plain.data[i])
            buf_char(&channel->texts, plain.data[i]);
        else
            buf_puts(&channel->texts, "\\0");
    }
    buf_char(&channel->texts, '\0');
}

void run_output_observe(struct run_output *output, const struct event *event)
{
    output->splitter.take = take_line;
    output->splitter.context = output;
    lines_observe(&output->splitter, event);
}

/* Skips a counter such as "[ 37%] ", "[3/10] " or the "1/3 " of ctest, which follows the order of the jobs.
 */
static const char *skip_progress(const char *line)
{
    const char *after = line + strspn(line, "[ 0123456789/%");

    if (*line == '[' && *after == ']' && strcspn(line, "%/") < (size_t)(after - line))
        return after + 1;
    if (starts_with(after, "Test ") && memchr(line, '/', (size_t)(after - line)))
        return after;
    return line;
}

/* Whether a crash leaves a core depends on the machine's settings. `start` is where the last line begins. */
static void drop_core_notice(struct buf *normals, size_t start)
{
    char *notice = strstr(buf_text(normals) + start, CORE_NOTICE);
    if (!notice)
        return;

    memmove(notice, notice + strlen(CORE_NOTICE), strlen(notice + strlen(CORE_NOTICE)));
    normals->size -= strlen(CORE_NOTICE);
}

void run_output_finish(struct run_output *output, const struct normalizer *normalizer)
{
    lines_finish(&output->splitter);

    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++) {
        struct printed_lines *channel = &output->channels[i];

        vec_each(line, &channel->lines) {
            line->normal = channel->normals.size;
            line->has_moment = normalize_loosely(normalizer, &channel->normals,
                                                 bytes_of(skip_progress(channel->texts.data + line->text)),
                                                 (struct text_origin){.is_log = true});
            drop_core_notice(&channel->normals, line->normal);
            buf_char(&channel->normals, '\0');
        }
    }
}

void run_output_cleanup(struct run_output *output)
{
    lines_cleanup(&output->splitter);
    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++) {
        buf_cleanup(&output->channels[i].texts);
        buf_cleanup(&output->channels[i].normals);
        free(output->channels[i].lines.at);
    }
}

/* Comparing. */

/* One run's side of the comparison of a stream. */
struct output_side {
    const struct printed_lines *printed;
    bool *paired; /* by line */
};

static const char *line_at(const struct output_side *side, size_t index, bool normal)
{
    const struct printed_lines *printed = side->printed;

    if (index >= printed->lines.count)
        return NULL;
    return normal ? printed->normals.data + printed->lines.at[index].normal
                  : printed->texts.data + printed->lines.at[index].text;
}

/* Pairs off the lines that are equal where they stand. Returns the first that is not, or the longer length.
 */
static size_t pair_in_place(struct output_side sides[RUN_COUNT])
{
    size_t shared = MIN(sides[BEFORE].printed->lines.count, sides[AFTER].printed->lines.count);
    size_t index = 0;

    for (; index < shared; index++) {
        if (!streq(line_at(&sides[BEFORE], index, false), line_at(&sides[AFTER], index, false)) &&
            !streq(line_at(&sides[BEFORE], index, true), line_at(&sides[AFTER], index, true)))
            break;
        sides[BEFORE].paired[index] = true;
        sides[AFTER].paired[index] = true;
    }
    return index;
}

static void pair_anywhere(struct output_side sides[RUN_COUNT], bool normal)
{
    struct map counts = {0}; /* for each text, how often it is unpaired in each run */

    for (size_t run = 0; run < RUN_COUNT; run++) {
        for (size_t i = 0; i < sides[run].printed->lines.count; i++) {
            if (sides[run].paired[i])
                continue;
            size_t *count =
                map_make(&counts, bytes_of(line_at(&sides[run], i, normal)), RUN_COUNT * sizeof(*count));
            count[run]++;
        }
    }

    for (size_t run = 0; run < RUN_COUNT; run++) {
        for (size_t i = 0; i < sides[run].printed->lines.count; i++) {
            size_t *count =
                sides[run].paired[i] ? NULL : map_get(&counts, bytes_of(line_at(&sides[run], i, normal)));
            if (count && count[run == BEFORE ? AFTER : BEFORE]) {
                count[run == BEFORE ? AFTER : BEFORE]--;
                sides[run].paired[i] = true;
            }
        }
    }
    map_cleanup(&counts);
}

static size_t first_unpaired(const struct output_side *side)
{
    size_t index = 0;

    while (index < side->printed->lines.count && side->paired[index])
        index++;
    return index;
}

/* `other` is the line that it is shown against, or NULL. The caller frees the result. */
static char *show_line(const char *line, size_t index, const char *other)
{
    if (!line)
        return xstrdup("no such line");

    size_t common = 0;
    while (other && line[common] && line[common] == other[common])
        common++;

    size_t start = strlen(line) > SHOWN_WIDTH && common > SHOWN_LEAD ? common - SHOWN_LEAD : 0;
    start = utf8_prefix(bytes_of(line), start).size;
    struct bytes shown = utf8_prefix(bytes_of(line + start), SHOWN_WIDTH);
    return xprintf("line %zu: %s%.*s%s", index + 1, start ? "..." : "", (int)shown.size, shown.data,
                   shown.data[shown.size] ? "..." : "");
}

static void add_lines(const struct output_side sides[RUN_COUNT], const size_t at[RUN_COUNT], const char *name,
                      const struct diff_options *options, struct diff *diff, enum difference_weight weight)
{
    const char *old = line_at(&sides[BEFORE], at[BEFORE], false),
               *new = line_at(&sides[AFTER], at[AFTER], false);
    AUTO_FREE char *before = show_line(old, at[BEFORE], new);
    AUTO_FREE char *after = show_line(new, at[AFTER], old);

    diff_add_at(
        diff, new ? sides[AFTER].printed->lines.at[at[AFTER]].time : 0,
        (struct difference_fields){.category = "output", .name = name, .before = before, .after = after},
        options->inputs ? weight : DIFFERENCE_WEIGHT_SHOWN);
}

static struct bytes progress_of(const char *line)
{
    return (struct bytes){line, (size_t)(skip_progress(line) - line)};
}

/* For two lines that are the same once they are normalized. */
static enum output_variation variation_at(const struct output_side sides[RUN_COUNT], size_t index)
{
    const char *old = line_at(&sides[BEFORE], index, false), *new = line_at(&sides[AFTER], index, false);

    if (streq(old, new))
        return VARIES_NOT;
    if (!bytes_equal(progress_of(old), progress_of(new)))
        return VARIES_IN_SCHEDULE;
    return sides[BEFORE].printed->lines.at[index].has_moment ? VARIES_IN_MOMENTS : VARIES_IN_NOISE;
}

/* Shows the first line with the most telling kind of variation. */
static enum output_variation add_variation(const struct output_side sides[RUN_COUNT], const char *name,
                                           const struct diff_options *options, struct diff *diff)
{
    static const char *const remarks[] = {[VARIES_IN_NOISE] = "only in noise",
                                          [VARIES_IN_MOMENTS] = "only in dates or times",
                                          [VARIES_IN_SCHEDULE] = "only in leading counters"};
    enum output_variation greatest = VARIES_NOT;
    size_t at = 0;

    for (size_t i = 0; i < sides[BEFORE].printed->lines.count; i++) {
        enum output_variation variation = variation_at(sides, i);

        if (variation > greatest) {
            greatest = variation;
            at = i;
        }
    }
    if (greatest) {
        AUTO_FREE char *title = xprintf("%s (%s)", name, remarks[greatest]);
        add_lines(sides, (size_t[RUN_COUNT]){at, at}, title, options, diff, DIFFERENCE_WEIGHT_SHOWN);
    }
    return greatest;
}

/*
 * For outputs with the same lines in another order. A schedule moves lines past each other. If instead each
 * line that differs has the same neighbours in both runs, and one of them is a stock line such as "ok", then
 * two tests may have exchanged their results.
 */
static bool is_exchange(const struct output_side sides[RUN_COUNT])
{
    AUTO(set) struct map moved = {0};
    AUTO(set) struct map seen = {0};
    size_t count = sides[BEFORE].printed->lines.count;
    bool previous_differs = false;

    for (size_t i = 0; i < count; i++) {
        const char *line = line_at(&sides[BEFORE], i, true);
        bool differs = !streq(line, line_at(&sides[AFTER], i, true));

        if (differs && previous_differs)
            return false;
        if (differs && *line)
            set_add(&moved, bytes_of(line));
        previous_differs = differs;
    }

    for (size_t i = 0; i < count; i++) {
        struct bytes line = bytes_of(line_at(&sides[BEFORE], i, true));

        if (set_has(&moved, line) && !set_add(&seen, line))
            return true;
    }
    return false;
}

static enum output_variation compare_stream(const struct printed_lines *before,
                                            const struct printed_lines *after, const char *name,
                                            const struct diff_options *options, struct diff *diff)
{
    AUTO_FREE bool *paired = xcalloc(before->lines.count + after->lines.count + 1, sizeof(*paired));
    struct output_side sides[RUN_COUNT] = {
        [BEFORE] = {before, paired}, [AFTER] = {after, paired + before->lines.count}};

    size_t parting = pair_in_place(sides);
    pair_anywhere(sides, false);
    pair_anywhere(sides, true);

    size_t at[RUN_COUNT] = {
        [BEFORE] = first_unpaired(&sides[BEFORE]), [AFTER] = first_unpaired(&sides[AFTER])};
    bool cut = before->cut || after->cut;
    if (at[BEFORE] < before->lines.count || at[AFTER] < after->lines.count) {
        /* A line's partner may be among those that were not kept. */
        diff->output_differs = true;
        add_lines(sides, at, name, options, diff,
                  cut ? DIFFERENCE_WEIGHT_UNDECIDED : DIFFERENCE_WEIGHT_DIFFERS);
    } else if (cut) {
        AUTO_FREE char *extent =
            xprintf("only the first %s lines were compared", show_count(before->lines.count).text);
        diff->output_unknown = true;
        diff_add_optional(diff, options,
                          (struct difference_fields){.category = "output", .name = name, .after = extent},
                          DIFFERENCE_WEIGHT_UNDECIDED);
    } else if (parting < before->lines.count) {
        AUTO_FREE char *title = xprintf("%s (the same lines in another order)", name);
        diff->output_reordered = true;
        add_lines(sides, (size_t[RUN_COUNT]){parting, parting}, title, options, diff,
                  DIFFERENCE_WEIGHT_SHOWN);
        return is_exchange(sides) ? VARIES_BY_EXCHANGE : VARIES_IN_SCHEDULE;
    } else if (options->shows_noise) {
        return add_variation(sides, name, options, diff);
    }
    return VARIES_NOT;
}

/* Appends a copy of the lines. The normal form of each is followed by those of `fixed_names` that it has. */
static void copy_lines(struct printed_lines *copy, const struct printed_lines *channel,
                       const struct map *fixed_names)
{
    vec_each(line, &channel->lines) {
        vec_push(&copy->lines, (struct printed_line){.text = copy->texts.size + line->text,
                                                     .normal = copy->normals.size,
                                                     .time = line->time,
                                                     .has_moment = line->has_moment});
        buf_puts(&copy->normals, channel->normals.data + line->normal);
        find_names(&copy->normals, bytes_of(channel->texts.data + line->text), fixed_names);
        buf_char(&copy->normals, '\0');
    }
    buf_add(&copy->texts, channel->texts.data, channel->texts.size);
    copy->cut |= channel->cut;
}

void compare_output(const struct run_output *before, const struct run_output *after,
                    const struct map *fixed_names, const struct diff_options *options, struct diff *diff)
{
    bool merged = before->merged || after->merged;
    const char *const names[LINE_CHANNEL_COUNT] = {[LINE_CHANNEL_STDOUT] =
                                                       merged ? "stdout and stderr" : "stdout",
                                                   [LINE_CHANNEL_STDERR] = "stderr",
                                                   [LINE_CHANNEL_TERMINAL] = "terminal"};
    AUTO(run_output) struct run_output old = {0};
    AUTO(run_output) struct run_output new = {0};

    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++) {
        size_t target = merged && i == LINE_CHANNEL_STDERR ? LINE_CHANNEL_STDOUT : i;

        copy_lines(&old.channels[target], &before->channels[i], fixed_names);
        copy_lines(&new.channels[target], &after->channels[i], fixed_names);
    }
    for (size_t i = 0; i < LINE_CHANNEL_COUNT; i++)
        diff->output_variations[i] =
            compare_stream(&old.channels[i], &new.channels[i], names[i], options, diff);
}
