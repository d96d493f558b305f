/* Splits lines into words with a shell's quoting, comments and $NAME expansion. */
#include "base/words.h"

#include <ctype.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/* These are more than a list of globs or a command line needs. They bound what $NAME can expand a line to. */
#define WORD_LIMIT (64 * KIB)
#define WORD_COUNT_LIMIT 4096

#define NO_BREAK_SPACE "\xc2\xa0"
#define LINE_CONTINUATION "\\\n"

/* What a backslash outside quotes does. */
enum backslash_mode {
    BACKSLASH_AS_IN_SHELL,    /* it quotes the next character, and is removed */
    BACKSLASH_KEPT_FOR_REGEX, /* the same, but it stays if is_regex_escape() says so */
};

/* The length of the variable name at the start of `text`. */
static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((uint8_t)text[length]) || text[length] == '_' ||
           (length && isdigit((uint8_t)text[length])))
        length++;
    return length;
}

int words_check_define(const char *define)
{
    size_t length = name_length(define);
    if (!length || define[length] != '=')
        return fail("-D %s: expected NAME=VALUE", define);
    return 0;
}

static int check_word_size(const struct buf *word)
{
    if (word->size > WORD_LIMIT)
        return fail("a word is longer than %s", show_size(WORD_LIMIT).text);
    return 0;
}

/*
 * Expands the $NAME or ${NAME} at `*at` into `word`, and moves `*at` past it. A dollar sign that no name
 * follows is kept, so that it can end a regular expression.
 */
static int expand(const char **at, const strings *defines, struct buf *word)
{
    bool braced = (*at)[1] == '{';
    const char *name = *at + 1 + braced;
    size_t length = name_length(name);
    if (braced && (!length || name[length] != '}'))
        return fail("expected ${NAME}");
    if (!length) {
        buf_char(word, *(*at)++);
        return 0;
    }

    *at = name + length + braced;
    for (size_t i = defines->count; i--;) {
        if (strncmp(defines->at[i], name, length) == 0 && defines->at[i][length] == '=') {
            buf_puts(word, defines->at[i] + length + 1);
            return check_word_size(word);
        }
    }
    return fail("$%.*s is not set; give it with -D %.*s=VALUE", (int)length, name, (int)length, name);
}

/*
 * The length of the word separator at `at`, or 0. A no-break space counts, because it looks like a space and
 * comes with text that is pasted from a web page.
 */
static size_t space_length(const char *at)
{
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v')
        return 1;
    return starts_with(at, NO_BREAK_SPACE) || starts_with(at, LINE_CONTINUATION) ? 2 : 0;
}

/* Whether `at` is U+2018, U+2019, U+201C, U+201D or U+201E in UTF-8. */
static bool is_typographic_quote(const char *at)
{
    return starts_with(at, "\xe2\x80") && at[2] && strchr("\x98\x99\x9c\x9d\x9e", at[2]);
}

/*
 * Whether the backslash at `at`, which is outside quotes, is part of a regular expression and not of the
 * shell's quoting. `start` is where its word begins.
 */
static bool is_regex_escape(const char *start, const char *at)
{
    if (strchr("\\'\"#\n", at[1]) || space_length(at + 1))
        return false;

    /* A \$ at the end of a word is the anchor, and its backslash was only there to prevent expansion. */
    if (at[1] == '$')
        return at[2] && at[2] != '\n' && !space_length(at + 2);

    /*
     * A word that contains \| was written for grep or for a shell, where these operators need a backslash to
     * work. In our extended regular expressions they work without it.
     */
    bool is_operator = strchr("|(){}+?", at[1]);
    return !is_operator || !memmem(start, strcspn(start, " \t\n"), "\\|", 2);
}

/* Whether `at` is a backslash that quotes the next character. `quote` is the open quote, or NUL. */
static bool is_quoting_backslash(const char *at, char quote)
{
    if (*at != '\\' || !at[1] || quote == '\'')
        return false;
    return !quote || strchr("\"\\$`\n", at[1]);
}

static int read_word(const char **text, const strings *defines, enum backslash_mode mode, struct buf *word)
{
    const char *at = *text;
    char quote = '\0';
    if (is_typographic_quote(at))
        return fail("%.3s is a typographic quote; use a plain ' or \"", at);

    while (*at && *at != '\n' && (quote || *at == '\\' || !space_length(at))) {
        if (*at == quote) {
            quote = '\0';
            at++;
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at++;
        } else if (is_quoting_backslash(at, quote)) {
            if (mode == BACKSLASH_KEPT_FOR_REGEX && !quote && is_regex_escape(*text, at))
                buf_char(word, '\\');
            if (at[1] != '\n')
                buf_char(word, at[1]);
            at += 2;
        } else if (*at == '$' && quote != '\'' && defines) {
            if (expand(&at, defines, word) < 0)
                return -1;
        } else {
            buf_char(word, *at++);
        }
    }

    *text = at;
    if (check_word_size(word) < 0)
        return -1;
    return quote ? fail("the quote %c is not closed", quote) : 0;
}

static int split(const char **text, const strings *defines, enum backslash_mode mode, strings *words)
{
    for (size_t total = 0;;) {
        while (space_length(*text))
            *text += space_length(*text);
        if (**text == '#' && defines)
            *text = strchrnul(*text, '\n');
        if (**text == '\n') {
            (*text)++;
            return 0;
        }
        if (!**text)
            return 0;

        AUTO(buf) struct buf word = {0};
        if (read_word(text, defines, mode, &word) < 0)
            return -1;
        total += word.size;
        if (words->count == WORD_COUNT_LIMIT || total > MIB)
            return fail("a line has more than %d words or 1 MB", WORD_COUNT_LIMIT);
        vec_push(words, buf_take(&word));
    }
}

int words_split(const char **text, const strings *defines, strings *words)
{
    return split(text, defines, BACKSLASH_AS_IN_SHELL, words);
}

int words_split_regex(const char **text, const strings *defines, strings *words)
{
    return split(text, defines, BACKSLASH_KEPT_FOR_REGEX, words);
}

void words_quote(struct buf *out, const char *word)
{
    bool plain = *word && *word != '#' && !strpbrk(word, " \t\f\v\n'\"\\$") &&
                 !strstr(word, NO_BREAK_SPACE) && !is_typographic_quote(word);
    if (plain)
        buf_puts(out, word);
    else
        text_single_quote(out, word);
}

int words_each_line(const char *path, int (*apply)(const strings *words, void *context), void *context)
{
    AUTO(buf) struct buf contents = {0};
    AUTO(buf) struct buf text = {0};
    if (file_read(path, MIB, &contents) < 0)
        return -1;
    if (text_normalize(&text, buf_bytes(&contents)) < 0)
        return fail_in("%s", path);

    const strings no_defines = {0}; /* Unlike NULL, this enables comments. */
    size_t line = 1;
    for (const char *rest = buf_text(&text); *rest;) {
        const char *start = rest;
        AUTO(strings) strings words = {0};
        if (words_split(&rest, &no_defines, &words) < 0 || (words.count && apply(&words, context) < 0))
            return fail_in("%s:%zu", path, line);

        for (; start < rest; start++)
            line += *start == '\n';
    }
    return 0;
}
