/*
 * Sorts an edit into one of three classes, by comparing the two versions line by line.
 *
 * - It plainly does no harm: it only adds tests, assertions, imports or comments.
 * - It plainly does: there are fewer tests or assertions than before, or more skips.
 * - Anything else is TEST_HARM_ALTERED. Lines cannot tell a refactoring from a changed expectation, so the
 *   earlier tests have to be run against the new code. `restored` is the file for that run.
 */
#include "collect/checkout/test_edits.h"

#include "base/path.h"
#include "collect/checkout/line_diff.h"
#include "evidence/file_role.h"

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
    if (file->kind == EDIT_KIND_CREATED && file_role_of(file->path) == ROLE_SOURCE)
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
