/* Passing tests often log errors, so a failed test takes the place of an error that came before it. */
#include "report/findings/first_error.h"

#include <ctype.h>
#include <fnmatch.h>

/* A test's message and source line are looked for within this many lines of its name. */
#define TEST_REPORT_LINES 200

/* All patterns in this file are globs for a line without its indentation. */
static const struct test_format {
    const char *heading, *message;
    const char *logged; /* a line of this form just before the heading is the message; may be NULL */
} test_formats[] = {
    {.heading = "not ok *", .message = "error: *"},                                /* TAP */
    {.heading = "\u2716 *", .message = "*Error*"},                                 /* node --test */
    {.heading = "__* * *__", .message = "E  *"},                                   /* pytest */
    {.heading = "FAIL: * (*)", .message = "*Error: *"},                            /* unittest */
    {.heading = "--- FAIL: *", .message = "*.go:*", .logged = "*_test.go:[0-9]*"}, /* go test */
    {.heading = "---- * stdout ----", .message = "assertion *"},                   /* cargo test */
    {.heading = "[0-9]* Test *#*[*][*][*]*", .message = "*[Ee]rror*"},             /* ctest */
    {.heading = "[[]ERROR] Failures:*", .message = "*"},                           /* Maven */
    {.heading = "[[]ERROR] Errors:*", .message = "*"},
};

/* These end the report of the test before. */
static const char *const test_boundaries[] = {"ok *",     "# Subtest: *", "=== RUN *", "--- PASS: *",
                                              "\u2714 *", "Start *: *",   "[[]INFO]*"};

static const char *const errors[] = {"error[[]*",
                                     "* panicked at *",
                                     "*undefined reference*",
                                     "CMake Error*",
                                     "[[]ERROR] *",
                                     "ERROR *",
                                     "fatal: *",
                                     "panic: *",
                                     "*: error [A-Z]*[0-9]: *",
                                     "*.go:[0-9]*:[0-9]*: *",
                                     "Exception in thread *"};

/* A warning, the source that a compiler quotes, Maven's heading, and tests that are expected to fail. */
static const char *const harmless[] = {"*: warning: *", "[0-9]* | *", "[[]ERROR] COMPILATION ERROR*",
                                       "not ok *# TODO*"};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (matches(patterns[i], text))
            return true;
    return false;
}

static const struct test_format *format_of_heading(const char *text)
{
    for (size_t i = 0; i < LENGTH(test_formats); i++)
        if (matches(test_formats[i].heading, text))
            return &test_formats[i];
    return NULL;
}

/* As in "a.py:4" or "a.py, line 4". */
static bool has_source_line(const char *text)
{
    for (const char *dot = strchr(text, '.'); dot; dot = strchr(dot + 1, '.')) {
        const char *end = dot + 1;

        while (islower((uint8_t)*end))
            end++;
        if (end > dot + 1 && *end == ':' && isdigit((uint8_t)end[1]))
            return true;
    }
    return matches("*, line [0-9]*", text);
}

static void keep(struct first_error *error, const char *line, size_t number)
{
    if (error->count < FIRST_ERROR_LINES)
        error->lines[error->count++] = (struct numbered_line){.text = xstrdup(line), .number = number};
}

static void follow_test(struct first_error *error, const char *line, size_t number)
{
    size_t indent = strspn(line, " \t");
    const char *text = line + indent;

    if (number - error->lines[0].number > TEST_REPORT_LINES ||
        matches_any(test_boundaries, LENGTH(test_boundaries), text) ||
        (indent <= error->indent && format_of_heading(text))) {
        error->is_complete = true;
        return;
    }

    bool is_message = !error->has_message && (error->message_follows || matches(error->test->message, text));
    bool is_location = !error->has_location && has_source_line(text);

    /* In the YAML of TAP, this begins a text of several lines. */
    error->message_follows = is_message && ends_with(text, "|-");
    if (error->message_follows || (!is_message && !is_location))
        return;

    keep(error, line, number);
    error->has_message |= is_message;
    error->has_location |= is_location;
    error->is_complete = error->has_message && error->has_location;
}

void first_error_observe(struct first_error *error, const char *line, size_t number, const char *previous)
{
    if (error->test) {
        if (!error->is_complete)
            follow_test(error, line, number);
        return;
    }

    size_t indent = strspn(line, " \t");
    const char *text = line + indent;
    const struct test_format *test = format_of_heading(text);

    if (test && !matches_any(harmless, LENGTH(harmless), text)) {
        first_error_cleanup(error);
        *error = (struct first_error){.test = test, .indent = indent};
        if (test->logged && matches(test->logged, previous)) {
            keep(error, previous, number - 1);
            error->is_complete = true;
        }
        keep(error, line, number);
    } else if (error->count) {
        keep(error, line, number);
    } else if (strcasestr(text, "error:") || matches_any(errors, LENGTH(errors), text)) {
        if (!matches_any(harmless, LENGTH(harmless), text))
            keep(error, line, number);
    }
}

void first_error_cleanup(struct first_error *error)
{
    for (size_t i = 0; i < error->count; i++)
        free(error->lines[i].text);
}
