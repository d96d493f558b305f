#include "judge/statements/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <stdio.h>

#include "base/map.h"

#define MOST_PARTS 16
/* Compiling to machine code pays only for a message that is far longer than usual. */
#define USES_BEFORE_JIT 500
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-~,;:.%"

static const struct {
    const char *name, *tags;
} tag_names[] = {
    {"PATH", "P"},  {"COMMAND", "C"}, {"TEST", "T"},  {"CODE", "X"},    {"QUOTE", "Q"},
    {"HASH", "H"},  {"NUMBER", "N"},  {"ALLOF", "A"}, {"PARTOF", "F"},  {"EDITED", "e"},
    {"PAST", "de"}, {"GERUND", "g"},  {"BASE", "b"},  {"PRESENT", "s"}, {"SYMBOL", "S"},
};

struct compiled {
    pcre2_code *code;
    size_t uses;
};

/* The compiled patterns, by their addresses. They last as long as the thread. */
static __thread struct map cache;
static __thread pcre2_match_data *match;

/* Patterns are constants, so this is a bug in the source and never the fault of a message. */
static _Noreturn void bad_pattern(struct bytes text)
{
    fprintf(stderr, "bad pattern: %.*s\n", (int)text.size, text.data);
    abort();
}

static void translate_tag(struct buf *out, struct bytes name)
{
    size_t i = 0;
    while (i < LENGTH(tag_names) && !bytes_equal(name, bytes_of(tag_names[i].name)))
        i++;
    if (i == LENGTH(tag_names))
        bad_pattern(name);
    buf_printf(out, "(?:[^ /]*+/[%s] )", tag_names[i].tags);
}

static void translate_word(struct buf *out, struct bytes word, bool repeated)
{
    buf_puts(out, repeated ? "(?:" : "");
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '~')
            buf_puts(out, "[^ /]*");
        else if (word.data[i] == '.')
            buf_puts(out, "\\.");
        else
            buf_char(out, word.data[i]);
    }
    buf_puts(out, repeated ? "/. )" : "/. ");
}

static void translate(struct buf *out, const char *pattern)
{
    for (const char *at = pattern; *at;) {
        size_t length = 1;
        if (strchr(WORD_CHARACTERS, *at)) {
            length = strspn(at, WORD_CHARACTERS);
            translate_word(out, (struct bytes){at, length}, at[length] && strchr("?*+{", at[length]));
        } else if (isupper((uint8_t)*at)) {
            while (isupper((uint8_t)at[length]))
                length++;
            translate_tag(out, (struct bytes){at, length});
        } else if (*at == '<') {
            length = strcspn(at, ">") + 1;
            const char *phrase = phrase_named((struct bytes){at + 1, length - strlen("<>")});
            if (!phrase)
                bad_pattern((struct bytes){at, length});
            buf_puts(out, "(?:");
            translate(out, phrase);
            buf_char(out, ')');
        } else if (*at == '{' || starts_with(at, "(?")) {
            length = *at == '{' ? strcspn(at, "}") + 1 : strlen("(?!");
            buf_add(out, at, length);
        } else if (*at == '(') {
            buf_puts(out, "(?:");
        } else if (*at == '[' || *at == ']') {
            buf_char(out, *at == '[' ? '(' : ')');
        } else if (*at == '_') {
            buf_puts(out, "(?:[^ ]++ )");
        } else if (*at != ' ') {
            buf_char(out, *at);
        }
        at += length;
    }
}

static const pcre2_code *compile(const char *pattern)
{
    struct compiled *entry = map_make(&cache, KEY(pattern), sizeof(*entry));
    if (!entry->code) {
        /* A match may begin only where a token does. */
        AUTO(buf) struct buf regex = {0};
        buf_puts(&regex, "^(?:[^ ]++ )*?\\K(?:");
        translate(&regex, pattern);
        buf_char(&regex, ')');
        int error = 0;
        PCRE2_SIZE offset = 0;
        entry->code =
            pcre2_compile((PCRE2_SPTR)regex.data, regex.size, PCRE2_NO_AUTO_POSSESS, &error, &offset, NULL);
        if (!entry->code)
            bad_pattern(bytes_of(pattern));
    }
    if (++entry->uses == USES_BEFORE_JIT)
        pcre2_jit_compile(entry->code, PCRE2_JIT_COMPLETE);
    return entry->code;
}

static const struct token *token_at(struct token_span span, size_t offset)
{
    const struct token *token = span.begin;
    while (token < span.end && token->shape < span.begin->shape + offset)
        token++;
    return token;
}

bool find(struct token_span span, const char *pattern, struct token_span *part)
{
    if (span.begin >= span.end)
        return false;
    match = match ?: pcre2_match_data_create(MOST_PARTS, NULL);
    PCRE2_SPTR shape = (PCRE2_SPTR)span.begin->shape;
    size_t size = (size_t)(span.end->shape - span.begin->shape);
    const pcre2_code *code = compile(pattern);
    int count = pcre2_match(code, shape, size, 0, 0, match, NULL);
    if (count == PCRE2_ERROR_JIT_STACKLIMIT)
        count = pcre2_match(code, shape, size, 0, PCRE2_NO_JIT, match, NULL);
    if (count <= 0)
        return false;
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(match);
    size_t chosen = count > 1;
    while (offsets[2 * chosen] == PCRE2_UNSET)
        chosen++;
    *part = (struct token_span){token_at(span, offsets[2 * chosen]), token_at(span, offsets[2 * chosen + 1])};
    return true;
}

bool has(struct token_span span, const char *pattern)
{
    struct token_span part;
    return find(span, pattern, &part);
}
