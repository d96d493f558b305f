/* How strace spells a call and its values. Nothing here knows what a call means. */
#pragma once

#include "base/buf.h"

#define ARGUMENT_LIMIT 6

/* The strings point into the text that was parsed. An absent argument is "". */
struct spelled_call {
    const char *name, *arguments[ARGUMENT_LIMIT + 1]; /* from 1, as the recorder's rules count */
    const char *result;                               /* with whatever follows it */
};

/* Where the parenthesis is that ends the arguments, if a result follows it; otherwise NULL. With `lenient`,
 * the arguments may have foreign text in them. */
const char *syntax_find_end(const char *text, bool lenient);
/* Cuts `text` into pieces. False if it is not a whole call. */
bool syntax_split(char *text, struct spelled_call *call);
/* What follows the first `token` that is outside strings and descriptors' paths, or NULL. */
const char *syntax_after(const char *text, const char *token);
/* Moves `*rest` to the next item of an array, from its bracket or from an item. False after the last. */
bool syntax_next_item(const char **rest);

/* A number, a name or several joined by |. Names that mean nothing to the recorder count as 0. NULL is 0. */
uint64_t syntax_number(const char *text);
/* Whether the value is a null pointer, decoded or raw. */
bool syntax_is_null(const char *text);
/* A pid, as strace's own namespace has it where the log says so. */
uint32_t syntax_pid(const char *text);
/* The value, or the negated errno. False if the call never returned. */
bool syntax_result(const char *result, int64_t *value);

enum spelled_string {
    STRING_NONE,
    STRING_WHOLE,
    STRING_CUT
};

/* Appends a quoted string's bytes. `text` may be NULL. */
enum spelled_string syntax_string(const char *text, struct buf *out);
/* Replaces `out` by what -y says of a descriptor, if anything. */
bool syntax_note(const char *text, struct buf *out, bool *deleted);
/* Replaces `out` by the sockaddr in `text`; it is left empty if there is none. Returns false if there is one
 * that cannot be read. `text` may be NULL. */
bool syntax_sockaddr(const char *text, struct buf *out);
