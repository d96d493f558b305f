/* Reads test code line by line, in any of the usual languages, without parsing it. */
#pragma once

#include "base/buf.h"

struct code_line {
    struct bytes text; /* without its line ending */
    size_t indent;
    struct bytes defines; /* the name of the test whose definition begins here; empty if none does */
    struct bytes within;  /* the name of the test that it belongs to, or empty */
};

typedef VEC(struct code_line) code_lines;

/* The lines borrow from `text`. */
void code_lines_split(struct bytes text, code_lines *lines);
void code_lines_cleanup(code_lines *lines);

/* Whether it is blank or a comment that means nothing to a compiler. */
bool line_is_inert(const struct code_line *line);
bool line_asserts(const struct code_line *line);
/* Whether it keeps a test from running, or from failing. */
bool line_skips(const struct code_line *line);
/* Whether it keeps all the other tests from running. */
bool line_focuses(const struct code_line *line);
/* Whether it is a decorator, attribute or annotation of the definition that follows. */
bool line_is_attribute(const struct code_line *line);

/* Separates the test modules inside a Rust file from the rest of it. */
void split_inline_tests(struct bytes text, struct buf *code, struct buf *tests);
