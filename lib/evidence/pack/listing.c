#include "evidence/pack/listing.h"

#include "base/path.h"
#include "base/text.h"

#define SIZE_COLUMNS 10

enum holding {
    HOLDS_NAME, /* and perhaps a size, a mode and a time */
    HOLDS_CONTENTS,
    HOLDS_TOO_LITTLE, /* the contents were left out */
};

typedef VEC(const struct pack_file *) pack_file_list;

static enum holding holding_of(const struct pack_file *file)
{
    if (file->blob)
        return HOLDS_CONTENTS;
    return *file->fields->omitted ? HOLDS_TOO_LITTLE : HOLDS_NAME;
}

static size_t count_holding(const struct map *files, enum holding holding)
{
    size_t count = 0;

    map_each(entry, files)
        count += holding_of(entry->value) == holding;
    return count;
}

static size_t count_items(struct bytes list)
{
    size_t count = 0;

    list_each(item, list)
        count++;
    return count;
}

static struct pack_totals_fields totals_of(const struct pack *pack, uint64_t input_size)
{
    return (struct pack_totals_fields){
        .files = count_holding(&pack->files, HOLDS_CONTENTS),
        .results = count_holding(&pack->results, HOLDS_CONTENTS),
        .size = pack->contents_size,
        .left_out =
            count_holding(&pack->files, HOLDS_TOO_LITTLE) + count_holding(&pack->results, HOLDS_TOO_LITTLE),
        .input_size = input_size + pack->start->pack.typed.size,
    };
}

static int list_as_events(const struct pack *pack, uint64_t input_size, struct sink *sink)
{
    const struct map *lists[] = {&pack->files, &pack->results};
    struct event totals = {
        .type = EVENT_PACK_TOTALS, .time = pack->start->time, .pack_totals = totals_of(pack, input_size)};

    if (sink->take(sink, pack->start) < 0)
        return -1;
    for (size_t i = 0; i < LENGTH(lists); i++)
        map_each(entry, lists[i])
            if (sink->take(sink, ((const struct pack_file *)entry->value)->event) < 0)
                return -1;
    vec_each(gap, &pack->gaps)
        if (sink->take(sink, *gap) < 0)
            return -1;
    return sink_emit(sink, &totals);
}

static int by_path(const void *left, const void *right)
{
    return strcmp((*(const struct pack_file *const *)left)->fields->path,
                  (*(const struct pack_file *const *)right)->fields->path);
}

static void add_file(struct buf *out, const struct pack *pack, const struct pack_file *file)
{
    /* The pack does not have the size of a secret. */
    bool has_size = file->fields->size || !*file->fields->omitted;

    buf_printf(out, "%*s  ", SIZE_COLUMNS, has_size ? show_size(file->fields->size).text : "-");
    text_word(out, path_shorten(file->fields->path, pack->start->pack.directory));
    if (*file->fields->omitted)
        buf_printf(out, ": %s", pack_explain_omission(file));
    buf_char(out, '\n');
}

/* The files of the run's directory come last, where a terminal leaves them in view. */
static void add_files(struct buf *out, const struct pack *pack, const char *title, const struct map *files,
                      enum holding holding)
{
    pack_file_list outside = {0}, inside = {0};
    pack_file_list *groups[] = {&outside, &inside};

    map_each(entry, files) {
        const struct pack_file *file = entry->value;
        pack_file_list *group = path_below(entry->key, pack->start->pack.directory) ? &inside : &outside;

        if (file->kind == FILE_KIND_FILE && holding_of(file) == holding)
            vec_push(group, file);
    }

    if (outside.count || inside.count)
        buf_printf(out, "%s:\n", title);
    for (size_t i = 0; i < LENGTH(groups); i++) {
        vec_sort(groups[i], by_path);
        vec_each(file, groups[i])
            add_file(out, pack, *file);
        free(groups[i]->at);
    }
}

static void add_item(struct buf *out, const char *text)
{
    buf_puts(out, "  ");
    text_escape(out, bytes_of(text));
    buf_char(out, '\n');
}

static void add_items(struct buf *out, const char *title, struct bytes list)
{
    if (list.size)
        buf_printf(out, "%s:\n", title);
    list_each(item, list)
        add_item(out, item);
}

static void add_totals(struct buf *out, const struct pack *pack, uint64_t input_size)
{
    struct pack_totals_fields totals = totals_of(pack, input_size);
    size_t names = count_holding(&pack->files, HOLDS_NAME) + count_holding(&pack->results, HOLDS_NAME);

    buf_puts(out, "Standard input: ");
    text_word(out, pack->start->pack.input);
    if (totals.input_size)
        buf_printf(out, ", %s kept, which --file /dev/stdin prints\n", show_size(totals.input_size).text);
    else
        buf_puts(out, ", nothing kept\n");

    buf_printf(out, "In all: %s file%s from before the run and %s from after it, %s; %s left out; ",
               show_count(totals.files).text, plural(totals.files), show_count(totals.results).text,
               show_size(totals.size).text, show_count(totals.left_out).text);
    buf_printf(out, "%s other path%s by name only.\n", show_count(names).text, plural(names));
}

int pack_list(const struct pack *pack, uint64_t input_size, struct output *output)
{
    const struct pack_fields *start = &pack->start->pack;
    AUTO(buf) struct buf text = {0};
    if (output_format(output) != FORMAT_TEXT)
        return list_as_events(pack, input_size, output_sink(output));

    buf_puts(&text, "Command: ");
    text_words(&text, start->argv);
    buf_puts(&text, "\nDirectory: ");
    text_word(&text, start->directory);
    buf_char(&text, '\n');
    add_items(&text, "Variables", start->environment);

    add_files(&text, pack, "Only looked at, so without contents", &pack->files, HOLDS_NAME);
    add_files(&text, pack, "Kept as they were before the run", &pack->files, HOLDS_CONTENTS);
    add_files(&text, pack, "Kept as the run left them", &pack->results, HOLDS_CONTENTS);
    add_files(&text, pack, "Left out as they were before the run", &pack->files, HOLDS_TOO_LITTLE);
    add_files(&text, pack, "Left out as the run left them", &pack->results, HOLDS_TOO_LITTLE);
    add_items(&text, "Variables that are left out", start->hidden_variables);

    if (pack->gaps.count)
        buf_puts(&text, "Why a replay may diverge:\n");
    vec_each(gap, &pack->gaps)
        add_item(&text, (*gap)->pack_gap.reason);
    add_totals(&text, pack, input_size);
    return output_write(output, buf_bytes(&text));
}

/* Appends, for example, ".env and 2 more files". */
static void describe_some(struct buf *out, const char *first, size_t count, const char *noun)
{
    buf_puts(out, first);
    if (count > 1)
        buf_printf(out, " and %s more %s%s", show_count(count - 1).text, noun, plural(count - 1));
}

static void describe_omissions(struct buf *out, const struct pack *pack)
{
    struct bytes hidden = pack->start->pack.hidden_variables;
    const char *first = NULL;
    size_t count = 0;

    map_each(entry, &pack->files) {
        const struct pack_file *file = entry->value;

        if (holding_of(file) == HOLDS_TOO_LITTLE && file->fields->used && !count++)
            first = path_shorten(entry->key, pack->start->pack.directory);
    }

    buf_puts(out, count || hidden.size ? "; the pack leaves out "
                                       : "; the pack has every file and variable that it used");
    if (count)
        describe_some(out, first, count, "file");
    if (hidden.size) {
        buf_puts(out, count ? ", and $" : "$");
        describe_some(out, hidden.data, count_items(hidden), "variable");
    }
}

void pack_describe(struct buf *out, const struct pack *pack)
{
    size_t gaps = 0;

    buf_puts(out, "ks-replay can run it again");
    describe_omissions(out, pack);
    vec_each(gap, &pack->gaps)
        gaps += !(*gap)->pack_gap.minor;
    if (gaps)
        buf_printf(out, "; it may diverge for %zu reason%s", gaps, plural(gaps));
    buf_puts(out, " (ks-cat --files).");
}
