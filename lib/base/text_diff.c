/* Loading libgit2 takes milliseconds, so code that every tool links must not call this file. */
#include "base/text_diff.h"

#include <git2.h>
#include <pthread.h>

#include "base/error.h"
#include "base/text.h"

#define CONTEXT_LINES 3
/* Of a longer line only this many bytes are given, beginning a little before the first that differs. */
#define LINE_SIZE_LIMIT 400
#define LEAD_SIZE 40
#define ELLIPSIS "[...]"

struct unified_line {
    char origin; /* git_diff_line_t */
    struct bytes text;
    git_diff_hunk *hunk; /* a copy, if this is the first line of one */
};

struct unified_lines {
    VEC(struct unified_line) all;
    git_diff_hunk *next_hunk;
};

static void start_library(void)
{
    git_libgit2_init();
}

static int compare(struct bytes before, struct bytes after, uint32_t flags, uint32_t context_lines,
                   git_diff_hunk_cb take_hunk, git_diff_line_cb take_line, void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    git_diff_options options;

    pthread_once(&once, start_library);
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.context_lines = context_lines;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC | flags;
    if (git_diff_buffers(before.data, before.size, NULL, after.data, after.size, NULL, &options, NULL, NULL,
                         take_hunk, take_line, context) < 0)
        return fail("libgit2 cannot compare the two versions");
    return 0;
}

static int add_range(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    /* git counts from 1, and gives the line before an empty range. */
    size_t old_start = (size_t)hunk->old_start - (hunk->old_lines > 0);
    size_t new_start = (size_t)hunk->new_start - (hunk->new_lines > 0);

    vec_push((hunk_list *)context, (struct hunk){.old_start = old_start,
                                                 .old_end = old_start + hunk->old_lines,
                                                 .new_start = new_start,
                                                 .new_end = new_start + hunk->new_lines});
    return 0;
}

int text_diff_hunks(struct bytes before, struct bytes after, hunk_list *found)
{
    return compare(before, after, GIT_DIFF_IGNORE_WHITESPACE_EOL, 0, add_range, NULL, found);
}

static int note_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    struct unified_lines *lines = context;

    free(lines->next_hunk);
    lines->next_hunk = memcpy(NEW(git_diff_hunk), hunk, sizeof(*hunk));
    return 0;
}

/* The text of these lines lies in the caller's buffers. The others only say that a newline is missing. */
static int note_line(const git_diff_delta *delta, const git_diff_hunk *hunk, const git_diff_line *line,
                     void *context)
{
    struct unified_lines *lines = context;

    if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION ||
        line->origin == GIT_DIFF_LINE_DELETION)
        vec_push(&lines->all, (struct unified_line){.origin = line->origin,
                                                    .text = {line->content, line->content_len},
                                                    .hunk = TAKE(lines->next_hunk)});
    return 0;
}

static void unified_lines_cleanup(struct unified_lines *lines)
{
    vec_each(line, &lines->all)
        free(line->hunk);
    free(lines->all.at);
    free(lines->next_hunk);
}

/* The nth added line of a change is taken to replace its nth removed line. Returns the other one, or NULL. */
static const struct unified_line *counterpart(const struct unified_lines *lines, size_t index)
{
    const struct unified_line *all = lines->all.at;
    bool is_added = all[index].origin == GIT_DIFF_LINE_ADDITION;
    size_t first = index;
    if (all[index].origin == GIT_DIFF_LINE_CONTEXT)
        return NULL;

    while (first && all[first - 1].origin != GIT_DIFF_LINE_CONTEXT)
        first--;
    size_t removed = 0;
    while (first + removed < lines->all.count && all[first + removed].origin == GIT_DIFF_LINE_DELETION)
        removed++;

    size_t other = is_added ? index - removed : index + removed;
    if (other >= lines->all.count ||
        all[other].origin != (is_added ? GIT_DIFF_LINE_DELETION : GIT_DIFF_LINE_ADDITION))
        return NULL;
    return &all[other];
}

/* A minified file has its change somewhere in one long line, whose beginning would show nothing. */
static void add_part_of_line(struct buf *out, struct bytes line, const struct unified_line *other)
{
    size_t common = 0;
    while (other && common < MIN(line.size, other->text.size) &&
           line.data[common] == other->text.data[common])
        common++;

    size_t skipped = common > LEAD_SIZE ? utf8_prefix(line, common - LEAD_SIZE).size : 0;
    struct bytes part =
        utf8_prefix((struct bytes){line.data + skipped, line.size - skipped}, LINE_SIZE_LIMIT);

    buf_puts(out, skipped ? ELLIPSIS : "");
    buf_add(out, part.data, part.size);
    buf_puts(out, skipped + part.size < line.size ? ELLIPSIS : "");
}

static void add_line(struct unified_diff *diff, const struct unified_lines *lines, size_t index)
{
    const struct unified_line *line = &lines->all.at[index];
    bool has_newline = line->text.size && line->text.data[line->text.size - 1] == '\n';
    struct bytes text = {line->text.data, line->text.size - has_newline};

    if (line->hunk)
        buf_add(&diff->text, line->hunk->header, line->hunk->header_len);
    buf_char(&diff->text, line->origin);
    if (text.size > LINE_SIZE_LIMIT) {
        add_part_of_line(&diff->text, text, counterpart(lines, index));
        diff->shortened = true;
    } else {
        buf_add(&diff->text, text.data, text.size);
    }
    buf_puts(&diff->text, has_newline ? "\n" : "\n\\ No newline at end of file\n");
    diff->lines += 1 + (line->hunk != NULL) + !has_newline;
}

int text_diff_unified(struct bytes before, struct bytes after, size_t line_limit, struct unified_diff *diff)
{
    AUTO(unified_lines) struct unified_lines lines = {0};
    if (compare(before, after, 0, CONTEXT_LINES, note_hunk, note_line, &lines) < 0)
        return -1;

    for (size_t i = 0; i < lines.all.count; i++) {
        const struct unified_line *line = &lines.all.at[i];

        diff->added += line->origin == GIT_DIFF_LINE_ADDITION;
        diff->removed += line->origin == GIT_DIFF_LINE_DELETION;
        if (diff->lines < line_limit)
            add_line(diff, &lines, i);
        else
            diff->omitted += 1 + (line->hunk != NULL);
    }
    return 0;
}

void unified_diff_cleanup(struct unified_diff *diff)
{
    buf_cleanup(&diff->text);
}
