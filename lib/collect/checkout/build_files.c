/* Compares two versions of a Makefile, a package.json or the like, of which only a part is about tests. */
#include "collect/checkout/test_effect.h"

#include "base/expression.h"
#include "collect/checkout/line_diff.h"

static const char about_tests[] = "(?i)test|check|surefire|NDEBUG|\\|\\|\\s*(?:true|:|exit 0)|^\\t[@+]*-|"
                                  "^\\.IGNORE|^(?:MAKEFLAGS|SHELL|\\.SHELLFLAGS)\\b|\\brunner\\b|rustflags";

/* For each line, whether it is about tests, or is in a make rule or a section that is. The caller frees it.
 */
static bool *mark_test_lines(const code_lines *lines)
{
    bool *marks = xcalloc(lines->count + 1, sizeof(bool));
    bool in_section = false, in_block = false;
    const struct code_line *settings = NULL; /* the line that opened a runner's settings in JSON */

    for (size_t i = 0; i < lines->count; i++) {
        const struct code_line *line = &lines->at[i];
        if (line_is_inert(line))
            continue;

        bool mentions = expression_matches(about_tests, line->text);
        if (expression_matches("^\\[.*\\]", line->text))
            in_section = mentions;
        if (!line->indent || expression_matches("<artifactId>", line->text))
            in_block = mentions;
        if (settings && line->indent <= settings->indent && !expression_matches("^\\s*\\}", line->text))
            settings = NULL;
        if (expression_matches("^\\s*\"(?:mocha|jest|ava|tap)\"\\s*:\\s*\\{", line->text))
            settings = line;
        marks[i] = mentions || in_section || in_block || settings;
    }
    return marks;
}

static const struct code_line *first_marked(const code_lines *lines, const bool *marks, size_t start,
                                            size_t end)
{
    for (size_t i = start; i < end; i++)
        if (marks[i])
            return &lines->at[i];
    return NULL;
}

static void list_tokens(const code_lines *lines, size_t start, size_t end, strings *tokens)
{
    for (size_t i = start; i < end && lines->at; i++) {
        AUTO_FREE char *text = xmemdup(lines->at[i].text.data, lines->at[i].text.size);
        for (char *rest = text, *token; !line_is_inert(&lines->at[i]) && (token = strsep(&rest, " \t(),\\"));)
            if (*token)
                strings_add(tokens, token);
    }
}

/* Whether new code may need this word in order to be compiled and linked. */
static bool is_build_input(const char *token, const struct edit_context *context)
{
    if (expression_matches_text("^[\"']?[\\w${}./-]*?(?<stem>[\\w-]+)\\.\\w+[\"']?$", token))
        return map_get(&context->new_stems, expression_group("stem"));
    return expression_matches_text("^-(?:l\\w+|pthread|std=\\S+|W(?!l,)[\\w=-]+)$", token);
}

/* Whether all that the hunk does is to insert such words. */
static bool only_adds_inputs(const struct line_diff *diff, const struct hunk *hunk,
                             const struct edit_context *context)
{
    AUTO(strings) strings old = {0};
    AUTO(strings) strings new = {0};
    size_t kept = 0;

    list_tokens(&diff->old, hunk->old_start, hunk->old_end, &old);
    list_tokens(&diff->new, hunk->new_start, hunk->new_end, &new);
    vec_each(token, &new) {
        if (kept < old.count && streq(*token, old.at[kept]))
            kept++;
        else if (!is_build_input(*token, context))
            return false;
    }
    return kept == old.count;
}

static void add_lines(struct buf *out, const code_lines *lines, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        buf_add(out, lines->at[i].text.data, lines->at[i].text.size);
        buf_char(out, '\n');
    }
}

/* Only the hunks that are about tests are undone. The new code may need the others, such as a new library. */
void examine_build_file(const struct file_versions *file, const struct edit_context *context,
                        struct test_effect *effect)
{
    AUTO(line_diff) struct line_diff diff = {0};
    line_diff_init(&diff, file->before, file->after);
    AUTO_FREE bool *old_marks = mark_test_lines(&diff.old);
    AUTO_FREE bool *new_marks = mark_test_lines(&diff.new);
    size_t copied = 0;

    vec_each(hunk, &diff.hunks) {
        const struct code_line *line =
            first_marked(&diff.new, new_marks, hunk->new_start, hunk->new_end)
                ?: first_marked(&diff.old, old_marks, hunk->old_start, hunk->old_end);
        if (!line || only_adds_inputs(&diff, hunk, context))
            continue;

        note_harm(effect, TEST_HARM_ALTERED, "was changed at", line->text);
        add_lines(&effect->restored, &diff.new, copied, hunk->new_start);
        add_lines(&effect->restored, &diff.old, hunk->old_start, hunk->old_end);
        copied = hunk->new_end;
    }
    add_lines(&effect->restored, &diff.new, copied, diff.new.count);
    effect->needs_restoring = effect->harm != TEST_HARM_NONE;
    effect->was_absent = file->kind == EDIT_KIND_CREATED;
}
