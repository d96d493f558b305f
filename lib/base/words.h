/* Splits the lines that users type into words as a shell would, without running or globbing anything. */
#pragma once

#include "base/buf.h"

/*
 * Reads one line from `*text` (a backslash before the newline continues it) and moves past it. `defines`
 * holds NAME=VALUE, of which the last wins; if it is NULL, `$` and `#` are ordinary characters.
 */
int words_split(const char **text, const strings *defines, strings *words);
/* The same for regular expressions: a backslash outside quotes stays, so that \b and \. work. */
int words_split_regex(const char **text, const strings *defines, strings *words);
/* Appends a word so that words_split() gives it back. */
void words_quote(struct buf *out, const char *word);
/* Fails unless the argument of -D is NAME=VALUE. */
int words_check_define(const char *define);
/*
 * Passes the words of each line of a settings file, of up to 1 MB, to `apply`. Errors name the file and line.
 */
int words_each_line(const char *path, int (*apply)(const strings *words, void *context), void *context);
