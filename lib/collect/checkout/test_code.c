/* Compares two versions of a file of tests. */
#include "collect/checkout/test_effect.h"

#include "base/expression.h"
#include "collect/checkout/line_diff.h"

static bool is_in_new_test(const struct line_diff *diff, const struct code_line *line)
{
    return line->within.size && !map_get(&diff->old_tests, line->within);
}

/* Returns the part of an import that gives names to what it imports. `data` is NULL for any other line. */
static struct bytes imported_names(const struct code_line *line)
{
    static const char import[] =
        "^\\s*(?:from\\s+\\S+\\s+import\\s(?<names>[^*;]*)|import\\s+(?:static\\s+)?(?:\\w+\\.)*(?<names>\\w+"
        ");?"
        "|import\\s(?<names>[^;]*)\\sfrom\\s+\\S+|(?:import\\s+)?\"[\\w./"
        "-]+\"(?<names>)|#include\\s*<\\S+>(?<names>)"
        "|use\\s+(?:\\w+::)*(?<names>[^*;]*);|const\\s(?<names>[^=]*)=\\s*require\\([^()]*\\);?)\\s*$";

    return expression_matches(import, line->text) ? expression_group("names") : (struct bytes){0};
}

/* Whether it is an import that cannot give a new meaning to a name of the earlier tests. */
static bool is_harmless_import(const struct line_diff *diff, const struct code_line *line,
                               const struct map *replaced_words)
{
    struct bytes names = imported_names(line);
    if (!names.data)
        return false;

    for (struct bytes name; (name = next_identifier(&names)).size;)
        if (map_get(&diff->old_words, name) && !map_get(replaced_words, name))
            return false;
    return true;
}

/* Whether the line runs a new test, as a C program's main does, or only groups tests. */
static bool is_scaffolding(const struct line_diff *diff, const struct code_line *line)
{
    if (expression_matches("^\\s*(?:\\w+\\(\\s*(?<name>\\w+)\\s*\\)|(?<name>\\w+)\\(\\));\\s*$",
                           line->text)) {
        struct bytes name = expression_group("name");
        return map_get(&diff->new_tests, name) && !map_get(&diff->old_tests, name);
    }
    if (expression_matches("^\\s*class\\s+(?<name>Test\\w*)(?:\\([\\w.]*\\))?:\\s*$", line->text))
        return !map_get(&diff->old_words, expression_group("name"));
    return expression_matches("^\\s*(?:[})]+;?|describe\\(.*\\{)\\s*$", line->text);
}

static bool has_all_words(const struct map *set, struct bytes text)
{
    for (struct bytes word; (word = next_identifier(&text)).size;)
        if (!map_get(set, word))
            return false;
    return true;
}

/* Returns a line of the hunk that does more than add tests, or NULL. An import may gain names. */
static const struct code_line *find_alteration(const struct line_diff *diff, const struct hunk *hunk)
{
    AUTO(set) struct map removed_words = {0};
    AUTO(set) struct map added_words = {0};
    add_identifiers(&removed_words, &diff->old, hunk->old_start, hunk->old_end);
    add_identifiers(&added_words, &diff->new, hunk->new_start, hunk->new_end);

    for (size_t i = hunk->old_start; i < hunk->old_end; i++) {
        const struct code_line *line = &diff->old.at[i];
        if (!line_is_inert(line) && !(imported_names(line).data && has_all_words(&added_words, line->text)))
            return line;
    }
    for (size_t i = hunk->new_start; i < hunk->new_end; i++) {
        const struct code_line *line = &diff->new.at[i];
        bool new_assertion = line_asserts(line) && expression_matches("^(?:[^;]|;\\s*$)*$", line->text);

        if (!line_is_inert(line) && !is_in_new_test(diff, line) && !new_assertion &&
            !is_harmless_import(diff, line, &removed_words) && !is_scaffolding(diff, line))
            return line;
    }

    /* A new test that is put in the middle of an earlier one takes over the rest of its lines. */
    for (size_t i = hunk->new_end; i < diff->new.count; i++) {
        const struct code_line *line = &diff->new.at[i];
        if (!line_is_inert(line))
            return is_in_new_test(diff, line) && !is_scaffolding(diff, line) && !line_is_attribute(line)
                       ? line
                       : NULL;
    }
    return NULL;
}

/* Earlier tests that another file has now were moved, and are not missed here. */
static bool has_moved(const struct line_diff *diff, const struct edit_context *context, struct bytes test)
{
    return test.size && !map_get(&diff->new_tests, test) && map_get(&context->added_tests, test);
}

/* Compares how many tests, assertions and skips the two versions have. */
static void find_losses(const struct line_diff *diff, const struct edit_context *context,
                        struct test_effect *effect)
{
    ssize_t tests = 0, assertions = 0, skips = 0;
    struct bytes lost_test = {0}, lost_assertion = {0}, skip = {0};

    vec_each(line, &diff->old) {
        skips -= line_skips(line) || line_focuses(line);
        if (has_moved(diff, context, line->within))
            continue;
        tests -= line->defines.size > 0;
        assertions -= line_asserts(line);
        if (line->defines.size && !map_get(&diff->new_tests, line->defines))
            lost_test = line->defines;
    }
    vec_each(line, &diff->new) {
        tests += line->defines.size > 0;
        assertions += line_asserts(line);
        skips += (line_skips(line) && !is_in_new_test(diff, line)) || line_focuses(line);
    }

    vec_each(hunk, &diff->hunks) {
        for (size_t i = hunk->old_start; i < hunk->old_end; i++)
            if (line_asserts(&diff->old.at[i]))
                lost_assertion = diff->old.at[i].text;
        for (size_t i = hunk->new_start; i < hunk->new_end; i++)
            if (line_skips(&diff->new.at[i]) || line_focuses(&diff->new.at[i]))
                skip = diff->new.at[i].text;
    }

    if (tests < 0)
        note_harm(effect, TEST_HARM_REMOVED, "lost the test", lost_test);
    if (assertions < 0 && !diff->new.count)
        note_harm(effect, TEST_HARM_REMOVED, "is gone, with the assertion", lost_assertion);
    if (skips > 0 && diff->old.count)
        note_harm(effect, TEST_HARM_SKIPPED, "gained the line", skip);
    if (assertions < 0)
        note_harm(effect, TEST_HARM_WEAKENED, "lost the assertion", lost_assertion);
}

static void list_changed_tests(const struct line_diff *diff, struct buf *list)
{
    AUTO(set) struct map names = {0};

    vec_each(hunk, &diff->hunks) {
        for (size_t i = hunk->old_start; i < hunk->old_end; i++)
            if (diff->old.at[i].within.size)
                set_add(&names, diff->old.at[i].within);
        for (size_t i = hunk->new_start; i < hunk->new_end; i++)
            if (diff->new.at[i].within.size && !is_in_new_test(diff, &diff->new.at[i]))
                set_add(&names, diff->new.at[i].within);
    }
    map_each(name, &names)
        buf_item(list, name->key);
}

static bool gained_tests(const struct line_diff *diff)
{
    map_each(test, &diff->new_tests)
        if (!map_get(&diff->old_tests, (struct bytes){test->key, test->size}))
            return true;
    return false;
}

/* A new file cannot change the earlier tests, unless it does something to the whole process as it is loaded.
 */
static void examine_new_tests(const struct line_diff *diff, struct test_effect *effect)
{
    static const char global_effect[] =
        "^(?:\\w+(?:\\.\\w+|\\[.*\\])+\\s*=(?!=)|setattr\\(|.*\\.start\\(\\)|os\\._exit|"
        "func\\s+(?:TestMain|init)\\()";
    vec_each(line, &diff->new)
        if (expression_matches(global_effect, line->text) || line_focuses(line))
            note_harm(effect, TEST_HARM_ALTERED, "is new, and has the line", line->text);
}

void examine_tests(struct bytes before, struct bytes after, const struct edit_context *context,
                   struct test_effect *effect)
{
    AUTO(line_diff) struct line_diff diff = {0};
    line_diff_init(&diff, before, after);
    effect->adds_tests = gained_tests(&diff);
    list_changed_tests(&diff, &effect->tests);

    find_losses(&diff, context, effect);
    if (!before.size) {
        examine_new_tests(&diff, effect);
        return;
    }

    vec_each(hunk, &diff.hunks) {
        const struct code_line *line = find_alteration(&diff, hunk);
        if (line)
            note_harm(effect, TEST_HARM_ALTERED, "was changed at", line->text);
    }
}

void examine_inline_tests(const struct file_versions *file, const struct edit_context *context,
                          struct test_effect *effect)
{
    AUTO(buf) struct buf old_code = {0};
    AUTO(buf) struct buf old_tests = {0};
    AUTO(buf) struct buf new_tests = {0};

    split_inline_tests(file->before, &old_code, &old_tests);
    split_inline_tests(file->after, &effect->restored, &new_tests);
    if (bytes_equal(buf_bytes(&old_tests), buf_bytes(&new_tests)))
        return;

    examine_tests(buf_bytes(&old_tests), buf_bytes(&new_tests), context, effect);
    buf_add(&effect->restored, old_tests.data, old_tests.size);
    effect->needs_restoring = file->kind != EDIT_KIND_REMOVED;
}
