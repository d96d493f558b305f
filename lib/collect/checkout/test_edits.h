/* Works out what an edit did to a project's tests and to their harness. */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

/* One file, before the run and now. A version that does not exist is empty. */
struct file_versions {
    const char *path; /* relative to the project's top */
    enum edit_kind kind;
    struct bytes before, after;
};

/* What the other edits of the same run tell about this one. Both are sets. */
struct edit_context {
    struct map added_tests; /* the names of the tests that some file has gained */
    struct map new_stems;   /* the names of the files that were created, without directory and extension */
};

struct test_effect {
    enum test_harm harm; /* TEST_HARM_NONE if it left the earlier tests as they were, or only added to them */
    struct buf detail;
    struct buf tests; /* a list of the earlier tests whose lines changed */
    bool adds_tests;

    /* The file with its tests or harness as they were, and the rest as it is now. */
    bool needs_restoring;
    bool was_absent;
    struct buf restored;
};

/* Whether an edit of this file could bear on the tests, so that its contents are needed. */
bool may_affect_tests(const char *path);
/* Call it for every edit before the first call of test_effect_of(). */
void edit_context_add(struct edit_context *context, const struct file_versions *file);
void edit_context_cleanup(struct edit_context *context);
void test_effect_of(const struct file_versions *file, const struct edit_context *context,
                    struct test_effect *effect);
void test_effect_cleanup(struct test_effect *effect);
