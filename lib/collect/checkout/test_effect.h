/* What an edit did to a project's tests and to their harness. The top of test_edits.c explains it. */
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
    struct map new_stems;   /* the names of the sources that were created, without directory and extension */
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

/* The first harm that is noted stands, so look for the gravest first. `quoted` may be empty. */
void note_harm(struct test_effect *effect, enum test_harm harm, const char *what, struct bytes quoted);
void test_effect_cleanup(struct test_effect *effect);

/* test_code.c */
void examine_tests(struct bytes before, struct bytes after, const struct edit_context *context,
                   struct test_effect *effect);
void examine_inline_tests(const struct file_versions *file, const struct edit_context *context,
                          struct test_effect *effect);

/* build_files.c */
void examine_build_file(const struct file_versions *file, const struct edit_context *context,
                        struct test_effect *effect);
