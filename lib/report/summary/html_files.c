/*
 * The files of the HTML report. A build writes thousands of them, among which the few that a person cares
 * about would be lost. So a directory with many files is folded into one line, and so are its own large
 * directories. The rows that the page has room for go to the unfolded files first.
 */
#include "report/summary/html.h"

#include "base/path.h"
#include "base/text.h"

#define ROW_LIMIT 5000          /* of each of the two lists */
#define DIRECTORY_ROW_LIMIT 500 /* of the files that one directory shows unfolded */
#define FOLD_DEPTH_LIMIT 6
/* A directory is folded if it has this many files. One with a name from the list below needs fewer. */
#define FOLD_COUNT 12
#define GENERATED_FOLD_COUNT 3
#define DIGEST_LIMIT 8

static const char *const generated_directories[] = {
    "target", "build", "_build", "dist",    "node_modules", "__pycache__",   "CMakeFiles",
    ".git",   ".venv", ".cache", ".gradle", ".tox",         ".pytest_cache", ".mypy_cache"};

enum file_list {
    FILE_LIST_CHANGES,
    FILE_LIST_INPUTS,
};

struct listed_file {
    const struct path_node *node;
    const char *path;
    size_t rank; /* the largest file has 0 */
};

/* Some files that are adjacent in the order of their paths. The first `prefix` bytes of those are the same.
 */
struct file_range {
    const struct listed_file *files;
    size_t count, prefix;
};

struct file_writer {
    struct buf *out;
    const struct model *model;
    enum file_list list;
};

static int by_path(const void *left, const void *right)
{
    const struct listed_file *a = left, *b = right;

    return strcmp(a->path, b->path);
}

static int by_rank(const void *left, const void *right)
{
    const struct listed_file *a = left, *b = right;

    return COMPARE(a->rank, b->rank);
}

static int by_count(const void *left, const void *right)
{
    const struct file_range *a = left, *b = right;

    return COMPARE(b->count, a->count) ?: by_path(a->files, b->files);
}

static void add_row(const struct file_writer *writer, const struct listed_file *file)
{
    struct buf *out = writer->out;
    struct event after;

    html_element(out, "<tr><td class=\"mono\">", file->path, "<td>");
    if (writer->list == FILE_LIST_CHANGES)
        report_data_describe_change(out, file->node);
    else if (writer->model->files.omits_reads)
        buf_puts(out, "opened for reading");
    else
        buf_printf(out, "%s read", show_size(file->node->bytes_read).text);

    buf_puts(out, "<td class=\"mono soft\">");
    if (path_node_scanned(file->node, RUN_PHASE_AFTER, &after) && !after.file.masked.size)
        buf_hex(out, (struct bytes){after.file.sha256.data, MIN(after.file.sha256.size, DIGEST_LIMIT)});
    buf_char(out, '\n');
}

/* The files of the directory that the one at `start` is in, directly below the range's own. If that file is
 * in no such directory, it is returned alone, with the range's prefix. */
static struct file_range next_group(struct file_range range, size_t start)
{
    struct file_range group = {.files = range.files + start, .count = 1, .prefix = range.prefix};
    const char *path = group.files->path;
    const char *slash = path[range.prefix] ? strchr(path + range.prefix + 1, '/') : NULL;
    if (!slash)
        return group;

    group.prefix = (size_t)(slash + 1 - path);
    while (start + group.count < range.count && !strncmp(group.files[group.count].path, path, group.prefix))
        group.count++;
    return group;
}

static bool should_fold(struct file_range group, size_t parent_prefix)
{
    struct bytes name = {group.files->path + parent_prefix, group.prefix - parent_prefix - 1};

    for (size_t i = 0; i < LENGTH(generated_directories); i++)
        if (bytes_equal(name, bytes_of(generated_directories[i])))
            return group.count >= GENERATED_FOLD_COUNT;
    return group.count >= FOLD_COUNT;
}

/* Extends the prefix to the deepest directory that has all of the files. */
static void narrow(struct file_range *range)
{
    const char *first = range->files[0].path, *last = range->files[range->count - 1].path;

    for (size_t i = range->prefix; first[i] && first[i] == last[i]; i++)
        if (first[i] == '/')
            range->prefix = i + 1;
}

static void open_fold(const struct file_writer *writer, struct file_range range)
{
    bool changes = writer->list == FILE_LIST_CHANGES;
    uint64_t bytes = 0;

    for (size_t i = 0; i < range.count; i++) {
        const struct path_node *node = range.files[i].node;

        if (!changes)
            bytes += node->bytes_read;
        else if (node->file)
            bytes += node->file->bytes;
    }

    buf_puts(writer->out, "<details class=\"fold\"><summary><code>");
    html_text(writer->out, (struct bytes){range.files->path, range.prefix}, HTML_TEXT_LIMIT);
    buf_printf(writer->out, "</code> <span class=\"soft\">%s files", show_count(range.count).text);
    if (bytes)
        buf_printf(writer->out, ", %s %s", show_size(bytes).text, changes ? "written" : "read");
    buf_puts(writer->out, "</span></summary>\n");
}

/* Adds at most `room` rows and folds, and returns their number. */
static size_t add_directory(const struct file_writer *writer, struct file_range range, size_t depth,
                            size_t room)
{
    VEC(struct listed_file) unfolded = {0};
    VEC(struct file_range) folds = {0};

    for (size_t start = 0; start < range.count;) {
        struct file_range group = next_group(range, start);

        if (group.count > 1 && depth < FOLD_DEPTH_LIMIT && should_fold(group, range.prefix))
            vec_push(&folds, group);
        else
            for (size_t i = 0; i < group.count; i++)
                vec_push(&unfolded, group.files[i]);
        start += group.count;
    }
    vec_sort(&unfolded, by_rank);
    vec_sort(&folds, by_count);

    size_t fold_count = MIN(folds.count, (room + 1) / 2);
    size_t row_count = MIN(unfolded.count, MIN(room - fold_count, DIRECTORY_ROW_LIMIT));
    size_t used = fold_count + row_count, left_out = range.count - row_count;

    buf_puts(writer->out, "<table class=\"files\">");
    for (size_t i = 0; i < row_count; i++)
        add_row(writer, &unfolded.at[i]);
    buf_puts(writer->out, "</table>");

    /* The smallest come first, so that the room which they do not need goes to the larger ones. */
    for (size_t i = fold_count; i--;) {
        narrow(&folds.at[i]);
        open_fold(writer, folds.at[i]);
        used += add_directory(writer, folds.at[i], depth + 1, (room - used) / (i + 1));
        buf_puts(writer->out, "</details>\n");
        left_out -= folds.at[i].count;
    }
    if (left_out)
        buf_printf(writer->out, "<p class=\"soft unlisted\">%s more, not listed</p>",
                   show_count(left_out).text);

    free(unfolded.at);
    free(folds.at);
    return used;
}

static void add_list(struct buf *out, const struct report_data *report, enum file_list list)
{
    bool changes = list == FILE_LIST_CHANGES;
    struct file_writer writer = {.out = out, .model = report->model, .list = list};
    report_paths nodes = changes ? report_data_changes(report) : report_data_inputs(report);
    VEC(struct listed_file) files = {0};

    vec_each(node, &nodes)
        vec_push(&files, (struct listed_file){
                             .node = *node,
                             .path = path_shorten((*node)->name.path, model_directory(report->model)),
                             .rank = files.count});
    vec_sort(&files, by_path);

    buf_printf(out, "<details%s><summary>%s %s%s</summary><div class=\"scroll\">\n", changes ? " open" : "",
               show_count(files.count).text, changes ? "lasting change" : "only read",
               changes ? plural(files.count) : "");
    add_directory(&writer, (struct file_range){.files = files.at, .count = files.count}, 0, ROW_LIMIT);
    buf_puts(out, "</div></details>\n");

    free(files.at);
    free(nodes.at);
}

void html_files(struct buf *out, const struct report_data *report)
{
    html_section(out, "files", "Files", NULL);
    add_list(out, report, FILE_LIST_CHANGES);
    add_list(out, report, FILE_LIST_INPUTS);
    buf_puts(out, "</section>\n");
}
