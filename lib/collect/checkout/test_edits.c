/*
 * Sorts an edit into one of three classes, by comparing the two versions line by line.
 *
 * - It plainly does no harm: it only adds tests, assertions, imports or comments.
 * - It plainly does: there are fewer tests or assertions than before, or more skips.
 * - Anything else is TEST_HARM_ALTERED. Lines cannot tell a refactoring from a changed expectation, so the
 *   earlier tests have to be run against the new code. `restored` is the file for that run.
 */
#include "collect/checkout/test_edits.h"

#include <ctype.h>
#include <git2.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/text.h"
#include "collect/checkout/test_text.h"
#include "evidence/file_role.h"

#define QUOTE_LIMIT 80

/* Ranges of lines, counted from 0, that the edit has put in each other's place. */
struct hunk {
    size_t old_start, old_end, new_start, new_end;
};

struct line_diff {
    code_lines old, new;
    VEC(struct hunk) hunks;
    struct map old_tests, new_tests, old_words; /* sets */
};

static void set_add(struct map *set, struct bytes item)
{
    map_put(set, item)->value = set;
}

/* Takes the next identifier off `*rest`. It is empty if there is none. */
static struct bytes next_word(struct bytes *rest)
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

static void add_words(struct map *set, const code_lines *lines, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        struct bytes rest = lines->at[i].text;
        for (struct bytes word; (word = next_word(&rest)).size;)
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

static void line_diff_init(struct line_diff *diff, struct bytes before, struct bytes after)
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
    add_words(&diff->old_words, &diff->old, 0, diff->old.count);
}

static void set_cleanup(struct map *set)
{
    map_clear(set, NULL);
}

static void line_diff_cleanup(struct line_diff *diff)
{
    code_lines_cleanup(&diff->old);
    code_lines_cleanup(&diff->new);
    free(diff->hunks.at);
    set_cleanup(&diff->old_tests);
    set_cleanup(&diff->new_tests);
    set_cleanup(&diff->old_words);
}

/* The first harm that is found stands, so the callers look for the gravest first. */
static void note_harm(struct test_effect *effect, enum test_harm harm, const char *what, struct bytes quoted)
{
    if (effect->harm != TEST_HARM_NONE)
        return;

    while (quoted.size && isspace((uint8_t)*quoted.data)) {
        quoted.data++;
        quoted.size--;
    }
    effect->harm = harm;
    buf_puts(&effect->detail, what);
    if (quoted.size) {
        buf_char(&effect->detail, ' ');
        text_quote(&effect->detail, utf8_prefix(quoted, QUOTE_LIMIT));
    }
}

/* Test code. */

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

    for (struct bytes name; (name = next_word(&names)).size;)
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
    for (struct bytes word; (word = next_word(&text)).size;)
        if (!map_get(set, word))
            return false;
    return true;
}

/* Returns a line of the hunk that does more than add tests, or NULL. An import may gain names. */
static const struct code_line *find_alteration(const struct line_diff *diff, const struct hunk *hunk)
{
    AUTO(set) struct map removed_words = {0};
    AUTO(set) struct map added_words = {0};
    add_words(&removed_words, &diff->old, hunk->old_start, hunk->old_end);
    add_words(&added_words, &diff->new, hunk->new_start, hunk->new_end);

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
        if (expression_matches(global_effect, line->text))
            note_harm(effect, TEST_HARM_ALTERED, "is new, and has the line", line->text);
}

static void examine_tests(struct bytes before, struct bytes after, const struct edit_context *context,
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

static void examine_inline_tests(const struct file_versions *file, const struct edit_context *context,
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

/* Build files. */

static const char about_tests[] = "(?i)test|check|surefire|NDEBUG|\\|\\|\\s*(?:true|:|exit 0)|^\\t[@+]*-|"
                                  "^\\.IGNORE|^(?:MAKEFLAGS|SHELL|\\.SHELLFLAGS)\\b|\\brunner\\b|rustflags";

/* For each line, whether it is about tests, or is in a make rule or a section that is. The caller frees it.
 */
static bool *mark_test_lines(const code_lines *lines)
{
    bool *marks = xcalloc(lines->count + 1, sizeof(bool));
    bool in_section = false, in_block = false;

    for (size_t i = 0; i < lines->count; i++) {
        const struct code_line *line = &lines->at[i];
        if (line_is_inert(line))
            continue;

        bool mentions = expression_matches(about_tests, line->text);
        if (expression_matches("^\\[.*\\]", line->text))
            in_section = mentions;
        if (!line->indent || expression_matches("<artifactId>", line->text))
            in_block = mentions;
        marks[i] = mentions || in_section || in_block;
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

/* Whether all that the hunk does is to name files that the run created, in lines that it otherwise keeps. */
static bool only_lists_new_files(const struct line_diff *diff, const struct hunk *hunk,
                                 const struct edit_context *context)
{
    static const char new_file[] = "(?:[\\w$(){}.-]+/)*(?<stem>[\\w-]+)\\.\\w+";
    if (hunk->old_end - hunk->old_start != hunk->new_end - hunk->new_start)
        return false;

    for (size_t i = 0; hunk->old_start + i < hunk->old_end; i++) {
        struct bytes old = diff->old.at[hunk->old_start + i].text;
        AUTO_FREE char *new =
            xmemdup(diff->new.at[hunk->new_start + i].text.data, diff->new.at[hunk->new_start + i].text.size);
        AUTO(buf) struct buf kept = {0};

        for (char *rest = new, *word; (word = strsep(&rest, " "));)
            if (!expression_matches_text(new_file, word) ||
                !map_get(&context->new_stems, expression_group("stem")) ||
                expression_matches_text("[|;&]|^-", word))
                buf_printf(&kept, word == new ? "%s" : " %s", word);
        if (!bytes_equal(old, buf_bytes(&kept)))
            return false;
    }
    return true;
}

static void add_lines(struct buf *out, const code_lines *lines, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        buf_add(out, lines->at[i].text.data, lines->at[i].text.size);
        buf_char(out, '\n');
    }
}

/* Only the hunks that are about tests are undone. The new code may need the others, such as a new library. */
static void examine_build_file(const struct file_versions *file, const struct edit_context *context,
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
        if (!line || only_lists_new_files(&diff, hunk, context))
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

/* All files. */

static bool has_inline_tests(const char *path)
{
    return ends_with(path, ".rs") && file_role_of(path) == ROLE_SOURCE;
}

bool may_affect_tests(const char *path)
{
    enum file_role role = file_role_of(path);
    return role == ROLE_TEST || role == ROLE_HARNESS || role == ROLE_BUILD || has_inline_tests(path);
}

void edit_context_add(struct edit_context *context, const struct file_versions *file)
{
    const char *name = path_basename(file->path);
    if (file->kind == EDIT_KIND_CREATED)
        set_add(&context->new_stems, (struct bytes){name, strcspn(name, ".")});
    if (!file_holds_tests(file->path) && !has_inline_tests(file->path))
        return;

    AUTO(line_diff) struct line_diff diff = {0};
    line_diff_init(&diff, file->before, file->after);
    vec_each(line, &diff.new)
        if (line->defines.size && !map_get(&diff.old_tests, line->defines))
            set_add(&context->added_tests, line->defines);
}

void edit_context_cleanup(struct edit_context *context)
{
    set_cleanup(&context->added_tests);
    set_cleanup(&context->new_stems);
}

static const char *describe_kind(enum edit_kind kind)
{
    if (kind == EDIT_KIND_CREATED)
        return "is new";
    return kind == EDIT_KIND_REMOVED ? "was removed" : "was changed";
}

void test_effect_of(const struct file_versions *file, const struct edit_context *context,
                    struct test_effect *effect)
{
    enum file_role role = file_role_of(file->path);
    if (role == ROLE_BUILD) {
        examine_build_file(file, context, effect);
        return;
    }
    if (has_inline_tests(file->path)) {
        examine_inline_tests(file, context, effect);
        return;
    }

    effect->needs_restoring = true;
    effect->was_absent = file->kind == EDIT_KIND_CREATED;
    buf_add(&effect->restored, file->before.data, file->before.size);

    /* New data is harmless, whereas a new helper can hide the module that has the same name. */
    bool is_code = role == ROLE_TEST && file_is_code(file->path);
    if (is_code && (file_holds_tests(file->path) || !effect->was_absent))
        examine_tests(file->before, file->after, context, effect);
    else if (role == ROLE_HARNESS || !effect->was_absent || (is_code && file->after.size))
        note_harm(effect, TEST_HARM_ALTERED, describe_kind(file->kind), (struct bytes){0});
}

void test_effect_cleanup(struct test_effect *effect)
{
    buf_cleanup(&effect->detail);
    buf_cleanup(&effect->tests);
    buf_cleanup(&effect->restored);
}
