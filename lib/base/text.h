/* UTF-8, the escaping of recorded text so that it is safe to show, and helpers for text that people type. */
#pragma once

#include "base/buf.h"

#define UTF8_MAX_LENGTH 4

/* The length of the valid UTF-8 sequence at `text`, or 0. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code_point);
void utf8_encode(struct buf *out, uint32_t value);
bool utf8_valid(struct bytes text);
/* The longest prefix of at most `limit` bytes that does not end inside a character. */
struct bytes utf8_prefix(struct bytes text, size_t limit);
/* Appends that prefix, and "..." if it is not the whole text. */
void text_abridge(struct buf *out, struct bytes text, size_t limit);

/* Appends text with controls, invisible or reordering characters and invalid bytes written as escapes. */
void text_escape(struct buf *out, struct bytes text);
/* The same between double quotes, with quotes and backslashes escaped, so that it can be read back. */
void text_quote(struct buf *out, struct bytes text);
/* Appends one word, quoted only if it needs to be. */
void text_word(struct buf *out, const char *word);
/* Appends a word between single quotes, as a shell reads them. */
void text_single_quote(struct buf *out, const char *word);
/* Appends a word for a shell, in single quotes if the shell could split or expand it. */
void text_shell_word(struct buf *out, const char *word);
/* Appends each item of a list as text_word() does, with spaces between them. */
void text_words(struct buf *out, struct bytes list);
/* Appends a JSON string. Invalid bytes become U+FFFD. */
void text_json(struct buf *out, struct bytes text);
/* Appends escaped text that is also safe inside an HTML or XML element or attribute. */
void text_markup(struct buf *out, struct bytes text);
void text_base64(struct buf *out, struct bytes data);

/* Given the index of an ESC, returns the index of the last byte of its escape sequence (ECMA-48). */
size_t text_skip_sequence(struct bytes text, size_t at);
/* Appends text without its colour and cursor sequences and carriage returns. */
void text_strip_terminal(struct buf *out, struct bytes text);
/*
 * Appends the contents of a text file as UTF-8 with LF line endings. The file is UTF-16 if it begins with
 * that byte order mark, and is otherwise taken as it is. Invalid or truncated UTF-16 and a NUL are errors,
 * and then nothing is appended.
 */
int text_normalize(struct buf *out, struct bytes contents) __attribute__((warn_unused_result));

/* Counts insertions, deletions, substitutions and transpositions, ignoring case. It is SIZE_MAX for long
 * words. */
size_t text_edit_distance(const char *a, const char *b);

/*
 * Finds the candidate nearest to a mistyped word. Set `typed`, call suggestion_offer() for each candidate,
 * and read `best`, which is NULL if none is near enough.
 */
struct suggestion {
    const char *typed, *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
