/* A regular expression that is looked for in a command's output, line by line. */
#pragma once

#include "judge/model/lines.h"

struct regex_result {
    struct event *match; /* the first matching line, as an output event */
    bool saw_redaction;
    bool gave_up; /* some line was too costly or too long to decide */
};

struct regex;

struct regex *regex_new(const char *pattern);
/* Tries the line as it was printed and as it looked, without its terminal sequences. */
void regex_search_line(struct regex *regex, const struct line *line);
const struct regex_result *regex_result(const struct regex *regex);
void regex_free(struct regex *regex);
