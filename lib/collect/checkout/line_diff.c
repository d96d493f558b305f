/* Finds the hunks with libgit2, and notes which tests and names each version has. */
#include "collect/checkout/line_diff.h"

#include <ctype.h>
#include <git2.h>

struct bytes next_identifier(struct bytes *rest)
{
    const char *at = rest->data, *end = at + rest->size;
    while (at < end && !isalnum((uint8_t)*at) && *at != '_')
        at++;

    const char *start = at;
    while (at < end && (isalnum((uint8_t)*at) || *at == '_'))
        at++;
    *rest = (struct bytes){at, (size_t)(end - at)};
    return (struct bytes){start, (size_t)(at - start)};
}

void add_identifiers(struct map *set, const code_lines *lines, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        struct bytes rest = lines->at[i].text;
        for (struct bytes word; (word = next_identifier(&rest)).size;)
            set_add(set, word);
    }
}

static int take_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    /* git counts from 1, and gives the line before an empty range. */
    size_t old_start = (size_t)hunk->old_start - (hunk->old_lines > 0);
    size_t new_start = (size_t)hunk->new_start - (hunk->new_lines > 0);

    vec_push(&((struct line_diff *)context)->hunks, (struct hunk){.old_start = old_start,
                                                                  .old_end = old_start + hunk->old_lines,
                                                                  .new_start = new_start,
                                                                  .new_end = new_start + hunk->new_lines});
    return 0;
}

void line_diff_init(struct line_diff *diff, struct bytes before, struct bytes after)
{
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.context_lines = 0;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC | GIT_DIFF_IGNORE_WHITESPACE_EOL;

    code_lines_split(before, &diff->old);
    code_lines_split(after, &diff->new);
    if (git_diff_buffers(before.data, before.size, NULL, after.data, after.size, NULL, &options, NULL, NULL,
                         take_hunk, NULL, diff) < 0) {
        diff->hunks.count = 0;
        vec_push(&diff->hunks, (struct hunk){.old_end = diff->old.count, .new_end = diff->new.count});
    }

    vec_each(line, &diff->old)
        if (line->defines.size)
            set_add(&diff->old_tests, line->defines);
    vec_each(line, &diff->new)
        if (line->defines.size)
            set_add(&diff->new_tests, line->defines);
    add_identifiers(&diff->old_words, &diff->old, 0, diff->old.count);
}

void line_diff_cleanup(struct line_diff *diff)
{
    code_lines_cleanup(&diff->old);
    code_lines_cleanup(&diff->new);
    free(diff->hunks.at);
    set_cleanup(&diff->old_tests);
    set_cleanup(&diff->new_tests);
    set_cleanup(&diff->old_words);
}
