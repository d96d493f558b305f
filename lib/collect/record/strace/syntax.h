/* Parses strace's notation for a call and its values. Nothing here knows what a call means. */
#pragma once

#include "base/buf.h"

#define ARGUMENT_LIMIT 6

/* The parts of NAME(ARGUMENTS) = RESULT. They point into the text that was split. */
struct call_text {
    const char *name;
    const char *arguments[ARGUMENT_LIMIT + 1]; /* from 1, as the rules count them; an absent one is "" */
    const char *result;                        /* with the rest of the line */
};

/* Returns the parenthesis that ends the arguments if a result follows it, and otherwise NULL. With `lenient`,
 * the arguments may have the traced program's output mixed into them. */
const char *syntax_find_end(const char *text, bool lenient);
/* Splits `text` in place. Returns false if it is not a whole call. */
bool syntax_split(char *text, struct call_text *call);
/* Returns what follows the first `token` outside strings and annotations, or NULL. `text` may be NULL. */
const char *syntax_after(const char *text, const char *token);
/* Moves `*rest` from an array's bracket, or from an item, to the next item. Returns false after the last. */
bool syntax_next_item(const char **rest);

/* Parses a number, a name, or several of them joined by |. NULL and unknown names count as 0. */
uint64_t syntax_number(const char *text);
/* Whether the value is a null pointer, decoded or raw. */
bool syntax_is_null(const char *text);
/* Parses a pid. If the log translates it into strace's own pid namespace, the translation is returned. */
uint32_t syntax_pid(const char *text);
/* Parses a result into its value or its negated errno. Returns false if the call never returned. */
bool syntax_result(const char *result, int64_t *value);

enum string_status {
    STRING_NONE,  /* the value is not a quoted string */
    STRING_WHOLE, /* all of it is shown */
    STRING_CUT,   /* -s or the end of the line has cut it short */
};

/* Appends the bytes of a quoted string to `out`. `text` may be NULL. */
enum string_status syntax_string(const char *text, struct buf *out);
/* Replaces `out` by a descriptor's annotation, which is what -y prints after it in angle brackets, as in
 * 3</etc/passwd>. Returns false, and leaves `*deleted` alone, if there is none. */
bool syntax_annotation(const char *text, struct buf *out, bool *deleted);
/* Replaces `out` by the sockaddr in `text`; it is left empty if there is none. Returns false if there is one
 * that cannot be read. `text` may be NULL. */
bool syntax_sockaddr(const char *text, struct buf *out);
