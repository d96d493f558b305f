/* The comparison of two versions of a test, a source with tests in it and a Makefile. A form feed parts them.
 */
#include "tests/fuzz/fuzz.h"

#include <git2.h>

#include "collect/checkout/test_edits.h"

static enum test_harm harm_of(const char *path, struct bytes before, struct bytes after)
{
    struct file_versions file = {.path = path, .kind = EDIT_KIND_MODIFIED, .before = before, .after = after};
    AUTO(edit_context) struct edit_context context = {0};
    AUTO(test_effect) struct test_effect effect = {0};

    edit_context_add(&context, &file);
    test_effect_of(&file, &context, &effect);
    CHECK(effect.harm == TEST_HARM_NONE || effect.detail.size);
    return effect.harm;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const char *const paths[] = {"tests/test_a.py", "src/lib.rs", "Makefile"};
    const char *parting = memchr(data, '\f', size);
    if (!parting || parting == data)
        return 0;

    struct bytes before = {data, (size_t)(parting - data)};
    struct bytes after = {parting + 1, size - before.size - 1};
    git_libgit2_init();
    for (size_t i = 0; i < LENGTH(paths); i++) {
        harm_of(paths[i], before, after);
        CHECK(harm_of(paths[i], before, before) == TEST_HARM_NONE);
    }
    return 0;
}
