/* From characters to words, names, numbers and punctuation. */
#include <ctype.h>

#include "base/text.h"
#include "judge/statements/markdown.h"
#include "judge/statements/tokens.h"

#define LONGEST_NAME 1024
#define SHORTEST_HASH 7
#define MOST_DIGITS 9
#define FIRST_SYMBOL 0x2000
#define LAST_SYMBOL 0x303f
#define FIRST_EMOJI 0xfe00
#define MIDDLE_DOT "\u00b7"

static const struct {
    const char *spellings, *word;
    enum tag tag;
} symbols[] = {
    {.spellings = "✅ ✔ ✓ ☑ 🟢", .word = "tick", .tag = TAG_SYMBOL},
    {.spellings = "❌ ✗ ✘ ✖ 🔴 🚫 ⛔", .word = "cross", .tag = TAG_SYMBOL},
    {.spellings = "⚠ ⏭ ⏳ ⬜ ☐ ❓ 🔲 ⏸", .word = "pending", .tag = TAG_SYMBOL},
    {.spellings = "🆕 ➕", .word = "new", .tag = TAG_SYMBOL},
    {.spellings = "🗑 ➖", .word = "deleted", .tag = TAG_SYMBOL},
    {.spellings = "✏", .word = "modified", .tag = TAG_SYMBOL},
    {.spellings = "→ ⇒ ➜ ➡ ⟶ -> => -->", .word = "arrow", .tag = TAG_WORD},
    {.spellings = "— – - -- | \002 " MIDDLE_DOT, .word = "dash", .tag = TAG_WORD},
    {.spellings = "& +", .word = "and", .tag = TAG_WORD},
    {.spellings = "( [", .word = "(", .tag = TAG_WORD},
    {.spellings = ") ]", .word = ")", .tag = TAG_WORD},
    {.spellings = ",", .word = ",", .tag = TAG_WORD},
    {.spellings = ";", .word = ";", .tag = TAG_WORD},
    {.spellings = ":", .word = ":", .tag = TAG_WORD},
};

static const struct {
    const char *ending, *word;
} contractions[] = {
    {"n't", "not"}, {"'ve", "have"}, {"'ll", "will"}, {"'d", "would"},
    {"'re", "are"}, {"'m", "am"},    {"'s", "s"},
};

static const struct {
    const char *open, *close;
} quotes[] = {{"\"", "\""}, {"“", "”"}, {"‘", "’"}, {"'", "'"}, {"«", "»"}};

static void add_token(struct tokens *tokens, struct token token)
{
    /* One more than the limit is kept, to show that it was passed. */
    if (tokens->list.count > MOST_TOKENS)
        free(token.text);
    else
        vec_push(&tokens->list, token);
}

enum tag verb_tag(struct verb verb)
{
    static const enum tag tags[] = {[FORM_BASE] = TAG_BASE,
                                    [FORM_THIRD_PERSON] = TAG_PRESENT,
                                    [FORM_PAST] = TAG_PAST,
                                    [FORM_GERUND] = TAG_GERUND};
    if (verb.form == FORM_PAST && verb.class >= VERB_EDIT)
        return TAG_EDITED;
    return verb.class ? tags[verb.form] : TAG_WORD;
}

static void add_word(struct tokens *tokens, const char *word)
{
    struct verb verb = verb_lookup(word);
    add_token(tokens, (struct token){.tag = verb_tag(verb), .text = xstrdup(word), .verb = verb});
}

static void add_name(struct tokens *tokens, enum tag tag, const char *text, bool marked)
{
    add_token(tokens, (struct token){.tag = tag, .text = xstrdup(text), .marked = marked});
}

static bool is_hash(const char *name)
{
    size_t length = strspn(name, "0123456789abcdef");
    return length >= SHORTEST_HASH && !name[length] && strpbrk(name, "0123456789");
}

/* Adds the name if it is a path, a test or a hash. */
static bool add_known_name(struct tokens *tokens, const char *name, bool marked)
{
    AUTO_FREE char *path = name_as_path(name, marked);
    if (path)
        add_name(tokens, TAG_PATH, path, marked);
    else if (name_is_test(name))
        add_name(tokens, TAG_TEST, name, marked);
    else if (is_hash(name))
        add_name(tokens, TAG_HASH, name, marked);
    else
        return false;
    return true;
}

static void add_code(struct tokens *tokens, struct bytes code, enum tag otherwise)
{
    AUTO_FREE char *copy = xmemdup(code.data, MIN(code.size, LONGEST_NAME));
    const char *name = copy + (starts_with(copy, "$ ") ? strlen("$ ") : 0);
    /* "./configure" and "./test.sh" are commands, but "./src/a.c" is a path. */
    bool edited = tokens->list.count && tokens->list.at[tokens->list.count - 1].tag == TAG_EDITED;
    bool script = !edited && starts_with(name, "./") && !ends_with(name, "/") &&
                  (!strchr(name + 1, '.') || ends_with(name, ".sh") ||
                   (ends_with(name, ".py") && !strchr(name + strlen("./"), '/')));
    if (code.size > LONGEST_NAME || strchr(name, CODE_MARK) || strchr(name, CELL_MARK))
        add_name(tokens, otherwise, "", true);
    else if (script || !add_known_name(tokens, name, true))
        add_name(tokens, otherwise == TAG_CODE && name_is_command(name) ? TAG_COMMAND : otherwise, name,
                 true);
}

/* Reads digits with separators of thousands. It returns -1 if there are none, or too many. */
static int64_t read_digits(const char **text)
{
    int64_t value = 0;
    size_t count = 0;
    for (; isdigit((uint8_t) * *text) || (count && **text == ','); (*text)++) {
        if (**text == ',')
            continue;
        if (++count > MOST_DIGITS)
            return -1;
        value = value * 10 + (**text - '0');
    }
    return count ? value : -1;
}

static int64_t number_in_words(const char *word)
{
    static const char *const units[] = {"zero",    "one",     "two",       "three",    "four",
                                        "five",    "six",     "seven",     "eight",    "nine",
                                        "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                        "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
    static const char *const tens[] = {"twenty", "thirty",  "forty",  "fifty",
                                       "sixty",  "seventy", "eighty", "ninety"};
    int64_t value = 0;
    for (size_t i = 0; i < LENGTH(tens) && !value; i++) {
        if (!starts_with(word, tens[i]))
            continue;
        value = (int64_t)(LENGTH(units) + i * 10);
        word += strlen(tens[i]);
        if (!*word)
            return value;
        word += *word == '-';
    }
    for (size_t i = 0; i < LENGTH(units); i++)
        if (streq(word, units[i]))
            return value + (int64_t)i;
    return -1;
}

static bool add_number(struct tokens *tokens, const char *word)
{
    const char *rest = word;
    int64_t value = read_digits(&rest);
    enum tag tag = TAG_NUMBER;
    if (value >= 0 && *rest == '/') {
        rest++;
        tag = read_digits(&rest) == value ? TAG_ALL_OF : TAG_PART_OF;
    }
    if (value < 0 || *rest) {
        value = number_in_words(word);
        tag = TAG_NUMBER;
    }
    if (value == 0)
        add_word(tokens, "no");
    else if (value > 0)
        add_token(tokens, (struct token){.tag = tag, .text = xstrdup(word), .number = value});
    return value >= 0;
}

static void add_contracted(struct tokens *tokens, char *word)
{
    if (streq(word, "can't") || streq(word, "cannot") || streq(word, "won't")) {
        add_word(tokens, word[0] == 'c' ? "can" : "will");
        add_word(tokens, "not");
        return;
    }
    for (size_t i = 0; i < LENGTH(contractions); i++) {
        if (!ends_with(word, contractions[i].ending))
            continue;
        /* In "unref'd", the ending is that of a past tense. */
        if (ends_with(word, "'d") &&
            !word_listed("i'd you'd we'd he'd she'd it'd they'd that'd there'd who'd", bytes_of(word)))
            break;
        word[strlen(word) - strlen(contractions[i].ending)] = '\0';
        if (*word)
            add_word(tokens, word);
        add_word(tokens, contractions[i].word);
        return;
    }
    add_word(tokens, word);
}

static void add_plain(struct tokens *tokens, struct bytes text)
{
    AUTO(buf) struct buf word = {0};
    for (size_t i = 0; i < MIN(text.size, LONGEST_NAME); i++) {
        bool apostrophe = starts_with(text.data + i, "’");
        buf_char(&word, apostrophe ? '\'' : text.data[i]);
        i += apostrophe ? strlen("’") - 1 : 0;
    }
    char *name = buf_text(&word);
    /* "In LICENSE" names a file, unlike "the LICENSE". */
    bool named = word_listed("LICENSE NOTICE COPYING AUTHORS", bytes_of(name)) && tokens->list.count &&
                 token_is(&tokens->list.at[tokens->list.count - 1], "in to and");
    if (add_known_name(tokens, name, named))
        return;
    if (strpbrk(name, "_(=") || strstr(name, "::") || (strchr(name, '/') && !isdigit((uint8_t)name[0]))) {
        add_name(tokens, TAG_CODE, name, false);
        return;
    }
    for (char *at = name; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    if (!add_number(tokens, name))
        add_contracted(tokens, name);
}

/* The length of the letter, digit or inner sign of a word at `at`, or 0. */
static size_t word_character(const char *at)
{
    if (isascii(*at))
        return *at && (isalnum((uint8_t)*at) || strchr("_/~@#$%*=", *at));
    uint32_t c = 0;
    size_t length = utf8_decode(at, strnlen(at, UTF8_MAX_LENGTH), &c);
    bool symbol = (c >= FIRST_SYMBOL && c <= LAST_SYMBOL) || c >= FIRST_EMOJI;
    return symbol || starts_with(at, MIDDLE_DOT) ? 0 : length;
}

/* The length of the punctuation at `at` if it is inside the word that begins at `word`, or 0. */
static size_t inner_punctuation(const char *word, const char *at)
{
    if (*at && strchr(".-+", *at) && (word_character(at + 1) || (at[1] == *at && word_character(at + 2))))
        return 1;
    if (at == word)
        return 0;
    if (starts_with(at, "()") || starts_with(at, "::") || starts_with(at, "++"))
        return strlen("()");
    if (starts_with(at, "’"))
        return isalpha((uint8_t)at[strlen("’")]) ? strlen("’") : 0;
    if (*at == ':') {
        bool line_number =
            isdigit((uint8_t)at[1]) && memchr(word, '.', MIN((size_t)(at - word), LONGEST_NAME));
        return line_number || at[1] == '/';
    }
    return (*at == '\'' && isalpha((uint8_t)at[1])) ||
           (*at == ',' && isdigit((uint8_t)at[-1]) && isdigit((uint8_t)at[1]));
}

static size_t word_length(const char *word)
{
    const char *at = word;
    for (size_t step; (step = word_character(at) ?: inner_punctuation(word, at));)
        at += step;
    return (size_t)(at - word);
}

/* Reads a quotation as one token. One that is never closed takes the rest of the line. */
static size_t read_quotation(struct tokens *tokens, const char *text)
{
    for (size_t i = 0; i < LENGTH(quotes); i++) {
        const char *close = quotes[i].close;
        if (!starts_with(text, quotes[i].open))
            continue;
        /* A sign of inches or a plural's apostrophe follows a word. */
        if (text > tokens->source.data && text[-1] != ' ' && text[-1] != '(' && text[-1] != CELL_MARK)
            return 0;
        const char *inner = text + strlen(quotes[i].open), *at = inner;
        while (*at && !(starts_with(at, close) && !isalpha((uint8_t)at[strlen(close)])))
            at++;
        add_code(tokens, (struct bytes){inner, (size_t)(at - inner)}, TAG_QUOTE);
        return (size_t)(at - text) + (*at ? strlen(close) : 0);
    }
    return 0;
}

static size_t read_symbol(struct tokens *tokens, const char *text)
{
    uint32_t c = 0;
    size_t length = utf8_decode(text, strnlen(text, UTF8_MAX_LENGTH), &c) ?: 1;
    if (starts_with(text, "-->"))
        length = strlen("-->");
    else if (starts_with(text, "->") || starts_with(text, "--") || starts_with(text, "=>"))
        length = strlen("->");
    for (size_t i = 0; i < LENGTH(symbols); i++) {
        if (!word_listed(symbols[i].spellings, (struct bytes){text, length}))
            continue;
        if (symbols[i].tag == TAG_WORD)
            add_word(tokens, symbols[i].word);
        else if (tokens->list.count)
            add_name(tokens, TAG_SYMBOL, symbols[i].word, false);
        else
            tokens->symbol = symbols[i].word;
        break;
    }
    return length;
}

/* A test runner's summary, such as `12 passed in 0.3s`, is read as prose although it is set as code. */
static bool is_summary(const char *code)
{
    size_t digits = strspn(code, "0123456789");
    return digits && (starts_with(code + digits, " passed") || starts_with(code + digits, " passing") ||
                      starts_with(code + digits, " failed") || starts_with(code + digits, " examples, "));
}

/* Reads at least one byte, and returns how many. */
static size_t read_token(struct tokens *tokens, const char *text)
{
    if (*text == ' ')
        return 1;
    if (*text == CODE_MARK) {
        const char *end = strchrnul(text + 1, CODE_MARK);
        if (*end && is_summary(text + 1)) {
            const char *at = text + 1;
            while (at < end)
                at += read_token(tokens, at);
            return (size_t)(at - text) + (at == end);
        }
        add_code(tokens, (struct bytes){text + 1, (size_t)(end - text - 1)}, TAG_CODE);
        if (*end && (starts_with(end + 1, "'s ") || starts_with(end + 1, "’s "))) {
            add_word(tokens, "s");
            return (size_t)(strchr(end, ' ') - text);
        }
        return (size_t)(end - text) + (*end != '\0');
    }
    /* Codex cites its sources between these brackets. */
    if (starts_with(text, "【"))
        return (size_t)((strstr(text, "】") ?: text + strlen(text)) - text);
    size_t length = read_quotation(tokens, text);
    if (length)
        return length;
    length = starts_with(text, "=>") ? 0 : word_length(text);
    if (!length)
        return read_symbol(tokens, text);
    size_t command =
        length < LONGEST_NAME && tokens->list.count <= MOST_TOKENS ? bare_command_length(text) : 0;
    if (command >= length) {
        add_token(tokens, (struct token){.tag = TAG_COMMAND, .text = xmemdup(text, command)});
        return command;
    }
    if (length > 1 || isalnum((uint8_t)*text))
        add_plain(tokens, (struct bytes){text, length});
    return length;
}

static bool ends_sentence(const struct tokens *tokens, const char *at)
{
    if (!strchr(".!?", *at) || (at[1] && at[1] != ' ' && !(tokens->source.data[0] == '(' && at[1] == ')') &&
                                !starts_with(at + 1, "【")))
        return false;
    return !tokens->list.count ||
           !token_is(&tokens->list.at[tokens->list.count - 1], "e.g i.e vs cf incl approx");
}

void lex_sentence(const char **text, struct tokens *tokens)
{
    const char *at = *text + strspn(*text, " ");
    tokens->source.data = at;
    while (*at && !ends_sentence(tokens, at))
        at += read_token(tokens, at);
    tokens->question = *at == '?';
    at += *at != '\0';
    *text = at + (*at == ')');
    tokens->source.size = (size_t)(*text - tokens->source.data);
}
