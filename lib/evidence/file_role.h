/* What a file is to its project, as far as its path tells. Paths are relative to the project's top. */
#pragma once

#include <stdbool.h>

enum file_role {
    ROLE_OTHER,
    ROLE_CACHE,    /* tools make it, and nobody edits it */
    ROLE_HARNESS,  /* all of it configures or supports a test runner */
    ROLE_BUILD,    /* it describes the build, and may also say how the tests are run */
    ROLE_TEST,     /* a test, or a helper or data in a directory of tests */
    ROLE_DOCUMENT, /* also examples */
    ROLE_SOURCE,
};

enum file_role file_role_of(const char *path);
/* Whether it is written in a programming language, whatever its role. */
bool file_is_code(const char *path);
/* Whether that language needs a build. */
bool file_is_compiled(const char *path);
/* Whether it is code that is named as a test is, so that a runner would take tests from it. */
bool file_holds_tests(const char *path);
