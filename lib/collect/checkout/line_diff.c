/* Finds the hunks, and notes which tests and names each version has. */
#include "collect/checkout/line_diff.h"

#include <ctype.h>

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

void line_diff_init(struct line_diff *diff, struct bytes before, struct bytes after)
{
    code_lines_split(before, &diff->old);
    code_lines_split(after, &diff->new);
    if (text_diff_hunks(before, after, &diff->hunks) < 0) {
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
