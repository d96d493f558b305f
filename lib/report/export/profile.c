/* Formats CPU samples as a summary for people, and as folded stacks for flame graph tools. */
#include "report/export/profile.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

#define TOP_FUNCTIONS 20
#define TOP_LIBRARIES 8

static double percent(const struct samples *samples, uint64_t count)
{
    return 100.0 * (double)count / (double)samples->count;
}

static void add_table(struct buf *out, const struct samples *samples, const struct map *table,
                      const char *title, size_t limit)
{
    costs ranked = samples_ranked(table);

    buf_printf(out, "\n  self  total  %s\n", title);
    for (size_t i = 0; i < MIN(ranked.count, limit); i++) {
        const struct cost *cost = ranked.at[i];

        buf_printf(out, "%5.1f%% %5.1f%%  ", percent(samples, cost->self), percent(samples, cost->total));
        text_escape(out, bytes_of(cost->name));

        /* A library's own row, and a placeholder in brackets, have no library to add. */
        if (cost->name != cost->library && *cost->name != '[') {
            buf_puts(out, "  ");
            text_escape(out, bytes_of(cost->library));
        }
        buf_char(out, '\n');
    }
    free(ranked.at);
}

void profile_summary(struct buf *out, const struct samples *samples)
{
    if (!samples->count) {
        buf_puts(out, "No samples: the processes used too little CPU time. A higher -F sees more.\n");
        return;
    }

    buf_printf(out, "%s sample%s, one every %s: about %s of CPU time\n\n  self  kind of work\n",
               show_count(samples->count).text, plural(samples->count), show_duration(samples->period).text,
               show_duration((int64_t)(samples->count * (uint64_t)samples->period)).text);
    for (enum work work = 0; work < WORK_COUNT; work++)
        if (samples->by_work[work])
            buf_printf(out, "%5.1f%%  %s\n", percent(samples, samples->by_work[work]), work_name(work));

    add_table(out, samples, &samples->libraries, "library", TOP_LIBRARIES);
    add_table(out, samples, &samples->functions, "function", TOP_FUNCTIONS);

    vec_each(note, &samples->notes) {
        AUTO_FREE char *text = samples_note_text(*note);
        buf_char(out, '\n');
        text_escape(out, bytes_of(text));
        buf_char(out, '\n');
    }
}

/* Semicolons separate the frames, so any in the name become colons. */
static void add_folded_name(struct buf *line, const char *name)
{
    size_t start = line->size;

    text_escape(line, bytes_of(name));
    for (size_t i = start; i < line->size; i++)
        if (line->data[i] == ';')
            line->data[i] = ':';
}

/* `stack` is a list: the command, and then each function and its library. The caller frees the line. */
static char *fold_stack(struct bytes stack, uint64_t count)
{
    struct buf line = {0};
    size_t index = 0;

    list_each(name, stack) {
        if (index == 0) {
            add_folded_name(&line, name);
        } else if (index % 2 == 1) {
            buf_char(&line, ';');
            add_folded_name(&line, name);
        } else if (streq(name, "[kernel]")) {
            /* Flame graphs colour a function that has this suffix as the kernel's. */
            buf_puts(&line, "_[k]");
        }
        index++;
    }

    buf_printf(&line, " %" PRIu64 "\n", count);
    return buf_take(&line);
}

void profile_folded(struct buf *out, const struct samples *samples)
{
    AUTO(strings) strings lines = {0};

    map_each(entry, &samples->stacks) {
        const uint64_t *count = entry->value;

        vec_push(&lines, fold_stack((struct bytes){entry->key, entry->size}, *count));
    }

    strings_sort(&lines);
    vec_each(line, &lines)
        buf_puts(out, *line);
}
