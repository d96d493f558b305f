#include "base/words.h"

#include <ctype.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/* Above what a list of globs or a command line needs, and it bounds what variables can multiply. */
#define WORD_LIMIT (64 * KIB)
#define WORD_COUNT_LIMIT 4096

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
    return length && define[length] == '=' ? 0 : fail("-D %s: expected NAME=VALUE", define);
}

/* `*at` is on a dollar sign. One that no name follows stays, as at the end of a regular expression. */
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
            return word->size > WORD_LIMIT ? fail("a word is longer than %s", show_size(WORD_LIMIT).text) : 0;
        }
    }
    return fail("$%.*s is not set; give it with -D %.*s=VALUE", (int)length, name, (int)length, name);
}

/* A no-break space looks like a space, and comes with text pasted from a web page. */
static size_t space_length(const char *at)
{
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v')
        return 1;
    return starts_with(at, "\xc2\xa0") || starts_with(at, "\\\n") ? 2 : 0;
}

static bool is_typographic_quote(const char *at)
{
    return starts_with(at, "\xe2\x80") && at[2] && strchr("\x98\x99\x9c\x9d\x9e", at[2]);
}

/* Whether the backslash at `at`, which is outside quotes, belongs to a regular expression. `start` is where
 * its word begins. */
static bool is_regex_escape(const char *start, const char *at)
{
    if (strchr("\\'\"#\n", at[1]) || space_length(at + 1))
        return false;
    if (at[1] == '$')
        return at[2] && at[2] != '\n' &&
               !space_length(at + 2); /* the last is an anchor, kept from expanding */

    /* A word with \| is written for grep or the shell, and its operators are escaped to make them operators.
     */
    return !strchr("|(){}+?", at[1]) || !memmem(start, strcspn(start, " \t\n"), "\\|", 2);
}

static int read_word(const char **text, const strings *defines, bool regex, struct buf *word)
{
    const char *at = *text;
    char quote = '\0';
    if (is_typographic_quote(at))
        return fail("%.3s is a typographic quote; use a plain ' or \"", at);
    while (*at && *at != '\n' && (quote || *at == '\\' || !space_length(at))) {
        if (*at == quote || (!quote && (*at == '\'' || *at == '"'))) {
            quote = (char)(quote ? '\0' : *at);
            at++;
        } else if (*at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\$`\n", at[1]))) {
            if (regex && !quote && is_regex_escape(*text, at))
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
    if (word->size > WORD_LIMIT)
        return fail("a word is longer than %s", show_size(WORD_LIMIT).text);
    return quote ? fail("the quote %c is not closed", quote) : 0;
}

static int split(const char **text, const strings *defines, bool regex, strings *words)
{
    for (size_t total = 0;;) {
        AUTO(buf) struct buf word = {0};
        while (space_length(*text))
            *text += space_length(*text);
        if (**text == '#' && defines)
            *text = strchrnul(*text, '\n');
        if (!**text || **text == '\n') {
            *text += **text == '\n';
            return 0;
        }
        if (read_word(text, defines, regex, &word) < 0)
            return -1;
        total += word.size;
        if (words->count == WORD_COUNT_LIMIT || total > MIB)
            return fail("a line has more than %d words or 1 MB", WORD_COUNT_LIMIT);
        vec_push(words, buf_take(&word));
    }
}

int words_split(const char **text, const strings *defines, strings *words)
{
    return split(text, defines, false, words);
}

int words_split_regex(const char **text, const strings *defines, strings *words)
{
    return split(text, defines, true, words);
}

void words_quote(struct buf *out, const char *word)
{
    bool plain = *word && *word != '#' && !strpbrk(word, " \t\f\v\n'\"\\$") && !strstr(word, "\xc2\xa0") &&
                 !is_typographic_quote(word);
    if (plain) {
        buf_puts(out, word);
        return;
    }
    buf_char(out, '\'');
    for (; *word; word++)
        *word == '\'' ? buf_puts(out, "'\\''") : buf_char(out, *word);
    buf_char(out, '\'');
}

int words_each_line(const char *path, int (*apply)(const strings *words, void *context), void *context)
{
    AUTO(buf) struct buf saved = {0};
    AUTO(buf) struct buf text = {0};
    if (file_read(path, MIB, &saved) < 0)
        return -1;
    if (text_normalize(&text, buf_bytes(&saved)) < 0)
        return fail_in("%s", path);
    size_t line = 1;
    for (const char *rest = buf_text(&text), *start; *(start = rest);) {
        AUTO(strings) strings words = {0};
        if (words_split(&rest, &(strings){0}, &words) < 0 || (words.count && apply(&words, context) < 0))
            return fail_in("%s:%zu", path, line);
        for (; start < rest; start++)
            line += *start == '\n';
    }
    return 0;
}
