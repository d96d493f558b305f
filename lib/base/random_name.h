/*
 * Recognizes the parts of a name that a program drew at random or took from a hash or a clock, as in
 * ccX3k9Qa.s, go-build1234567890 and calc-5f1c0e9b7a3d2c48.
 *
 * This goes by the text alone, so it errs both ways: six random letters can spell a word, and a version can
 * look like a hash. Use it on names that are suspect for another reason, such as those that a run created.
 */
#pragma once

#include "base/buf.h"

/* A random part is at least as long as the XXXXXX of mkstemp(3). */
#define RANDOM_PART_LENGTH 6

/* A token is a longest run of ASCII letters and digits. */
static inline bool is_token_character(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Takes the next token off `*rest`. False when none is left. */
bool token_next(struct bytes *rest, struct bytes *token);
/* Whether the token is long enough to be random, and does not read as words with a short number after them.
 */
bool token_looks_random(struct bytes token);

/* Whether any token of the text looks random. */
bool name_looks_random(struct bytes name);
/* Appends the text with `placeholder`, such as "*", in the place of each token that looks random. */
void name_replace_random(struct buf *out, struct bytes name, const char *placeholder);
