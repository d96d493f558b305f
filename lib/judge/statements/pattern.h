/*
 * Regular expressions whose unit is the token. In a pattern,
 *
 *     word      is that word, and ~ in it is any letters, as in ~ly
 *     PATH      is any token with that tag (enum tag), and _ is any token at all
 *     <name>    is a phrase from phrases.c
 *     [ ... ]   is the part that find() returns
 *     ( | ) ? * + {m,n} ^ $ (?= (?!   are as in PCRE2, and spaces only separate
 *
 * A pattern is translated for PCRE2, and matched against the shape of the sentence: a string that has
 * "word/t " for each token, where t is its tag. It is compiled once, so it must be a string constant.
 */
#pragma once

#include "judge/statements/tokens.h"

/* Sets `part` to the first part in brackets that matched, or else to the whole match. */
bool find(struct token_span span, const char *pattern, struct token_span *part);
bool has(struct token_span span, const char *pattern);

/* The pattern that phrases.c gives a name, or NULL. */
const char *phrase_named(struct bytes name);
