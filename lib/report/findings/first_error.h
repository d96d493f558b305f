/* Picks from a command's output the few lines that tell of its first error or its first failed test. */
#pragma once

#include "base/buf.h"

#define FIRST_ERROR_LINES 3

struct numbered_line {
    char *text;
    size_t number;
};

/* Empty when zeroed. */
struct first_error {
    struct numbered_line lines[FIRST_ERROR_LINES]; /* in order, but not always adjacent */
    size_t count;

    const struct test_format *test; /* NULL unless the lines are about a failed test */
    size_t indent;                  /* of the line that names the test */
    bool has_message, has_location;
    bool message_follows, is_complete;
};

/* Give it each line in turn. `previous` is the line before, or "". */
void first_error_observe(struct first_error *error, const char *line, size_t number, const char *previous);
void first_error_cleanup(struct first_error *error);
