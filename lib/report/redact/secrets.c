/*
 * Finds secrets by regular expressions, and replaces them by exact search.
 *
 * The search has to be fast with many thousands of secrets. At each position of the text, a table of two-byte
 * prefixes rules out nearly everything. What passes is looked up by its first PREFIX_SIZE bytes, which gives
 * a list of secrets with the longest first, so that a secret is never replaced only in part.
 */
#include "report/redact/secrets.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/event.h"

#define SECRET_COUNT_LIMIT 200000
#define SECRET_FILE_LIMIT (16 * MIB)
#define PREFIX_SIZE 4 /* it is also the size of the shortest secret that can be found */

/* After a colon, a word shorter than this is taken for prose. */
#define PROSE_WORD_LIMIT 12
/* How far before "PRIVATE KEY" its "BEGIN " may start, and the shortest line of a key that has no padding. */
#define PEM_HEADER_LOOKBEHIND 24
#define SHORTEST_KEY_LINE 16

#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

/* Part of the name of a variable, option or key whose value is a secret. */
#define SECRET_NAME \
    "(?:secret|token|passw(?:or)?d|passphrase|[_-]pass(?![a-z]|[_-]through)|\\bpass(?==)|_pwd|" \
    "(?:api|access|private|secret|signing|encryption|licen[sc]e)[_-]?key|" \
    "_key(?![a-z])|credential|(?<![a-z])auth(?![a-z])|cookie)"
/* Excludes names such as TOKEN_FILE and max_tokens, whose values are not themselves secret. */
#define NO_HARMLESS_SUFFIX \
    "(?<!file|path|dir|sock|url|uri|name|type|count|size|length|tokens|izer|command|helper)"
/* A value in double quotes, in single quotes, or bare. In each case it is the first group. */
#define VALUE "(?|\"([^\"\\x00\\n]+)\"|'([^'\\x00\\n]+)'|([^\\s\\x00\"'&;,]+))"

/* The secret is the first group, or the whole match if there is no group. A NUL separates arguments. */
static const struct secret_pattern {
    const char *kind, *regex;
} patterns[] = {
    /* API tokens that have a well-known prefix, and JSON web tokens. */
    {"token", "(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\\w{20,}|glpat-[\\w-]{16,}|"
              "xox[abeprs]-[\\w-]{10,}|(?<![A-Za-z0-9])sk-[\\w-]{20,}|[sr]k_(?:live|test)_\\w{10,}|"
              "npm_[A-Za-z0-9]{30,}|pypi-Ag[\\w-]{30,}|hf_[A-Za-z0-9]{30,}|"
              "ya29\\.[\\w-]{20,}|hvs\\.[\\w-]{20,}|SG\\.[\\w-]{16,}\\.[\\w-]{16,}|"
              "eyJ[\\w-]{8,}+\\.eyJ[\\w-]{4,}+\\.[\\w-]*)"},
    /* The path of a Slack webhook. */
    {"token", "hooks\\.slack\\.com/services/([\\w/]{20,})"},
    /* An HTTP Authorization header. */
    {"token", "(?i)(?:bearer|authorization[\"']?: *[\"']?(?:basic|token)) +([\\w.~+/=-]{8,})"},
    /* Keys of AWS, Google and age. */
    {"key", "(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\\w-]{35}|AGE-SECRET-KEY-1[A-Z0-9]{50,}"},
    /* scheme://user:PASSWORD@host */
    {"password", "://[^\\s\\x00/:@]*+:([^\\s\\x00/]+)@"},
    /* curl -u user:PASSWORD, but not docker -u 1000:1000. */
    {"password", "(?<![\\w-])(?:-u|--user)[\\x00 =][\"']?[^\\s\\x00:]++:(?!\\d+\\b)([^\\s\\x00\"']+)"},
    /* The password options of openssl, sshpass and mysql. */
    {"password", "(?<![\\w-])(?|-pass(?:in|out)?[\\x00 ]pass:|sshpass[\\x00 ]-p[\\x00 ]?|"
                 "mysql\\w*+[^\\n]{0,200}?[\\x00 ]-p)([^\\s\\x00]+)"},
    /* --name VALUE */
    {"secret", "(?i)(?<![\\w-])--[\\w-]{0,40}?" SECRET_NAME "s?[\\x00 ](?!-)" VALUE},
    /* name=VALUE and name: VALUE, also with quotes, which may be escaped. */
    {"secret", "(?i)" SECRET_NAME "[\\w.-]{0,40}+" NO_HARMLESS_SUFFIX
               "\\\\?[\"']? {0,3}(?:=(?!=)|:(?=[ \"'\\\\])) {0,3}\\\\?" VALUE},
    /* name=VALUE as a whole argument or variable, whose value may hold spaces and punctuation. */
    {"secret", "(?i)(?<![^\\x00])[\\w-]{0,40}?" SECRET_NAME "[\\w-]{0,40}+" NO_HARMLESS_SUFFIX
               "=([^\\x00\\n]++)[\\x00\\n]"},
};

struct secret {
    struct secret *next; /* it has the same prefix, and is no longer than this one */
    const char *kind;
    struct bytes text;
    size_t context_size; /* so much at the start of `text` only identifies the secret, and is not replaced */
    uint64_t number;     /* in its marker; 0 until it is first replaced */
};

struct secrets {
    pcre2_code *codes[LENGTH(patterns)];
    pcre2_match_data *match;
    bool in_private_key; /* the previous text ended inside one */

    struct map known;     /* struct secret, by its text */
    struct map by_prefix; /* the first of each list of secrets */
    bool has_short_prefix[1 << 16];
    bool overflowed;

    struct map replaced; /* see secrets_replaced() */
};

static size_t short_prefix(const char *text)
{
    return (size_t)((uint8_t)text[0] << 8 | (uint8_t)text[1]);
}

static void add_secret(struct secrets *secrets, const char *kind, struct bytes text, size_t context_size)
{
    text.size = MIN(text.size, SECRET_SIZE_LIMIT);
    if (secrets->known.entries.count == SECRET_COUNT_LIMIT)
        secrets->overflowed = true;
    if (text.size < PREFIX_SIZE || secrets->overflowed || map_get(&secrets->known, text))
        return;

    struct map_entry *entry = map_put(&secrets->known, text);
    struct secret *secret = NEW(struct secret);
    *secret = (struct secret){.kind = kind, .text = {entry->key, text.size}, .context_size = context_size};
    entry->value = secret;

    struct map_entry *list = map_put(&secrets->by_prefix, (struct bytes){text.data, PREFIX_SIZE});
    struct secret **link = (struct secret **)&list->value;
    while (*link && (*link)->text.size > text.size)
        link = &(*link)->next;
    secret->next = *link;
    *link = secret;

    secrets->has_short_prefix[short_prefix(text.data)] = true;
}

static bool is_switch_value(struct bytes value)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"};

    for (size_t i = 0; i < LENGTH(words); i++)
        if (value.size == strlen(words[i]) && strncasecmp(value.data, words[i], value.size) == 0)
            return true;
    return false;
}

/* $NAME, ${...} or $(...), which a shell has yet to expand. */
static bool is_shell_expansion(const char *text)
{
    if (text[0] != '$')
        return false;
    return text[1] == '{' || text[1] == '(' || !text[1 + strspn(text + 1, UPPER_CASE DIGITS "_")];
}

/* Base64 can begin with a slash too, so an absolute path must begin with a directory in lower case. */
static bool is_path(const char *text)
{
    if (starts_with(text, "./") || starts_with(text, "~/"))
        return true;
    return text[0] == '/' && islower((uint8_t)text[1]) && text[1 + strspn(text + 1, LOWER_CASE)] == '/';
}

static bool is_harmless(struct bytes value)
{
    AUTO_FREE char *text = xmemdup(value.data, value.size);

    return !*text || is_switch_value(value) || is_shell_expansion(text) || is_path(text) ||
           strstr(text, REDACTED_MARK);
}

/* Whether the value is an ordinary word after a colon, as in "invalid token: expected a name". */
static bool looks_like_prose(struct bytes context, struct bytes value)
{
    if (value.size >= PROSE_WORD_LIMIT || !memmem(context.data, context.size, ": ", strlen(": ")))
        return false;

    for (size_t i = 0; i < value.size; i++) {
        uint8_t c = (uint8_t)value.data[i];

        if (i == 0 ? !isalpha(c) : !islower(c))
            return false;
    }
    return true;
}

/*
 * `context` is the part of the match that comes directly before `value`. A value that might also occur in
 * innocent text is replaced only where it follows that context.
 */
static void add_value(struct secrets *secrets, const char *kind, struct bytes context, struct bytes value)
{
    /* A backslash at the end belongs to an escaped closing quote. */
    if (value.size > 1 && value.data[value.size - 1] == '\\')
        value.size--;
    if (is_harmless(value))
        return;

    if (value.size >= SHORTEST_SECRET && !looks_like_prose(context, value))
        add_secret(secrets, kind, value, 0);
    else
        add_secret(secrets, kind, (struct bytes){context.data, context.size + value.size}, context.size);
}

static void learn_pattern(struct secrets *secrets, size_t pattern, struct bytes text)
{
    for (size_t from = 0; from < text.size;) {
        int groups = pcre2_match(secrets->codes[pattern], (PCRE2_SPTR)text.data, text.size, from, 0,
                                 secrets->match, NULL);
        if (groups < 1)
            return;

        /* These are pairs of offsets: the whole match, and then its first group. */
        const size_t *match = pcre2_get_ovector_pointer(secrets->match);
        const size_t *group = groups > 1 ? match + 2 : match;
        struct bytes context = {text.data + match[0], group[0] - match[0]};
        struct bytes value = {text.data + group[0], group[1] - group[0]};

        add_value(secrets, patterns[pattern].kind, context, value);
        from = MAX(match[1], from + 1);
    }
}

static const char *find_between(const char *start, const char *end, const char *needle)
{
    return memmem(start, (size_t)(end - start), needle, strlen(needle));
}

/* Returns the "PRIVATE KEY" of the next PEM header, or NULL. */
static const char *find_key_header(const char *at, const char *end)
{
    for (;;) {
        const char *label = find_between(at, end, "PRIVATE KEY");

        if (!label || find_between(label - MIN(label - at, PEM_HEADER_LOOKBEHIND), label, "BEGIN "))
            return label;
        at = label + 1;
    }
}

static bool is_base64(char c)
{
    return isalnum((uint8_t)c) || c == '+' || c == '/' || c == '=';
}

/* Each line is a secret of its own, so that the key is found again however its lines are joined. */
static void learn_key_lines(struct secrets *secrets, struct bytes body)
{
    for (size_t at = 0; at < body.size;) {
        struct bytes line = {body.data + at, 0};

        while (at < body.size && is_base64(body.data[at])) {
            line.size++;
            at++;
        }

        bool is_padded_end = line.size >= SHORTEST_SECRET && line.data[line.size - 1] == '=';
        if (line.size >= SHORTEST_KEY_LINE || is_padded_end)
            add_secret(secrets, "key", line, 0);

        /* Skip the separator, which may be an escape such as \n in JSON. */
        at += at < body.size && body.data[at] == '\\' ? 2 : 1;
    }
}

static void learn_private_keys(struct secrets *secrets, struct bytes text)
{
    const char *at = text.data, *end = text.data + text.size;

    while (at < end) {
        const char *body = secrets->in_private_key ? at : find_key_header(at, end);
        if (!body)
            return;

        const char *footer = find_between(body, end, "-----END");
        learn_key_lines(secrets, (struct bytes){body, (size_t)((footer ?: end) - body)});

        secrets->in_private_key = !footer;
        at = footer ? footer + 1 : end;
    }
}

void secrets_learn(struct secrets *secrets, struct bytes text)
{
    if (!text.size)
        return;

    if (text.size >= SHORTEST_SECRET)
        for (size_t i = 0; i < LENGTH(patterns); i++)
            learn_pattern(secrets, i, text);
    learn_private_keys(secrets, text);
}

void secrets_learn_environment(struct secrets *secrets, char *const *environment)
{
    /* The NUL is included, because it marks the end of the value for the last of the patterns. */
    for (; *environment; environment++)
        secrets_learn(secrets, (struct bytes){*environment, strlen(*environment) + 1});
    secrets->in_private_key = false;
}

void secrets_add(struct secrets *secrets, const char *secret)
{
    add_secret(secrets, "secret", bytes_of(secret), 0);
}

static char *trim(char *line)
{
    line += strspn(line, " \t");
    for (size_t size = strlen(line); size && isspace((uint8_t)line[size - 1]); size--)
        line[size - 1] = '\0';
    return line;
}

/* The VALUE of "[export ]NAME=VALUE", without its quotes. It is empty if the line has another form. */
static struct bytes assigned_value(const char *line)
{
    const char *name = starts_with(line, "export ") ? line + strlen("export ") : line;
    const char *equals = name + strspn(name, UPPER_CASE LOWER_CASE DIGITS "_");

    if (equals == name || equals[0] != '=' || equals[1] == '=')
        return (struct bytes){0};

    struct bytes value = bytes_of(equals + 1);
    char first = value.data[0];
    if (value.size >= 2 && (first == '"' || first == '\'') && value.data[value.size - 1] == first)
        return (struct bytes){value.data + 1, value.size - 2};
    return value;
}

int secrets_load(struct secrets *secrets, const char *path)
{
    AUTO(buf) struct buf saved = {0};
    AUTO(buf) struct buf text = {0};

    if (file_read(path, SECRET_FILE_LIMIT, &saved) < 0)
        return -1;
    if (text_normalize(&text, buf_bytes(&saved)) < 0)
        return fail_in("%s", path);

    char *rest = buf_text(&text);
    for (size_t number = 1; rest; number++) {
        const char *line = trim(strsep(&rest, "\n"));
        struct bytes value = assigned_value(line);

        if (*line && *line != '#' && strlen(line) < PREFIX_SIZE)
            return fail("%s:%zu: a secret needs at least %d characters", path, number, PREFIX_SIZE);

        /* A line may be NAME=SECRET, or a secret that happens to contain an equals sign. Both are added. */
        secrets_add(secrets, line);
        if (value.size)
            add_secret(secrets, "secret", value, 0);
    }
    return 0;
}

int secrets_check(const struct secrets *secrets)
{
    if (secrets->overflowed)
        return fail("there are more than %d secrets; leave out the output with ks-cat first",
                    SECRET_COUNT_LIMIT);
    return 0;
}

/* A secret has the same number wherever it occurs, so that a reader can still tell which places are equal. */
static void add_marker(struct secrets *secrets, struct buf *out, struct secret *secret)
{
    if (!secret->number) {
        uint64_t *count = map_make(&secrets->replaced, bytes_of(secret->kind), sizeof(*count));

        *count += 1;
        secret->number = *count;
    }

    buf_add(out, secret->text.data, secret->context_size);
    buf_printf(out, REDACTED_MARK "%s-%llu>", secret->kind, (unsigned long long)secret->number);
}

/*
 * The longest secret with which `text` begins, or NULL. If `more` text is to come, that may also be a secret
 * of which `text` is only the beginning. `text` has at least PREFIX_SIZE bytes.
 */
static struct secret *match_secret(const struct secrets *secrets, struct bytes text, bool more)
{
    if (!secrets->has_short_prefix[short_prefix(text.data)])
        return NULL;

    struct secret *secret = map_get(&secrets->by_prefix, (struct bytes){text.data, PREFIX_SIZE});
    for (; secret; secret = secret->next) {
        if (secret->text.size > text.size && !more)
            continue;
        if (memcmp(secret->text.data, text.data, MIN(secret->text.size, text.size)) == 0)
            return secret;
    }
    return NULL;
}

const char *secrets_find(const struct secrets *secrets, struct bytes text)
{
    for (size_t at = 0; secrets_count(secrets) && at + PREFIX_SIZE <= text.size; at++) {
        const struct secret *secret =
            match_secret(secrets, (struct bytes){text.data + at, text.size - at}, false);

        if (secret)
            return secret->kind;
    }
    return NULL;
}

size_t secrets_scrub(struct secrets *secrets, struct buf *out, struct bytes text, bool more)
{
    size_t copied = 0, at = 0;

    while (at + PREFIX_SIZE <= text.size) {
        struct secret *secret = match_secret(secrets, (struct bytes){text.data + at, text.size - at}, more);
        if (!secret) {
            at++;
            continue;
        }

        /* Only the text that is still to come can show whether this is the secret. */
        if (secret->text.size > text.size - at)
            break;

        buf_add(out, text.data + copied, at - copied);
        add_marker(secrets, out, secret);
        at += secret->text.size;
        copied = at;
    }

    /* The last few bytes are held back too, since they could begin a secret, unless they end a line. */
    bool searched_to_end = at + PREFIX_SIZE > text.size;
    bool ends_line = text.size && text.data[text.size - 1] == '\n';
    if (!more || (searched_to_end && ends_line))
        at = text.size;

    if (at > copied)
        buf_add(out, text.data + copied, at - copied);
    return at;
}

const struct map *secrets_replaced(const struct secrets *secrets)
{
    return &secrets->replaced;
}

struct secrets *secrets_new(void)
{
    struct secrets *secrets = NEW(struct secrets);

    secrets->match = pcre2_match_data_create(2, NULL);
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        int error;
        size_t error_offset;

        secrets->codes[i] = pcre2_compile((PCRE2_SPTR)patterns[i].regex, PCRE2_ZERO_TERMINATED, 0, &error,
                                          &error_offset, NULL);
        if (!secrets->codes[i])
            abort(); /* the table is wrong, and going on would let secrets through */
        pcre2_jit_compile(secrets->codes[i], PCRE2_JIT_COMPLETE);
    }
    return secrets;
}

void secrets_free(struct secrets *secrets)
{
    if (!secrets)
        return;

    for (size_t i = 0; i < LENGTH(patterns); i++)
        pcre2_code_free(secrets->codes[i]);
    pcre2_match_data_free(secrets->match);
    map_cleanup(&secrets->known);
    map_clear(&secrets->by_prefix, NULL);
    map_cleanup(&secrets->replaced);
    free(secrets);
}

size_t secrets_count(const struct secrets *secrets)
{
    return secrets->known.entries.count;
}
