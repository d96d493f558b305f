/* Works out what an edit did to a project's tests and to their harness. */
#pragma once

#include "collect/checkout/test_effect.h"

/* Whether an edit of this file could bear on the tests, so that its contents are needed. */
bool may_affect_tests(const char *path);
/* Call it for every edit before the first call of test_effect_of(). */
void edit_context_add(struct edit_context *context, const struct file_versions *file);
void edit_context_cleanup(struct edit_context *context);
void test_effect_of(const struct file_versions *file, const struct edit_context *context,
                    struct test_effect *effect);
