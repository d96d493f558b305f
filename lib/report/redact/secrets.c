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
#define SECRET_SIZE_LIMIT (16 * KIB)
#define LEAD 4 /* secrets are looked up by their first bytes */

#define SECRET_NAME \
    "(?:secret|token|passw(?:or)?d|passphrase|[_-]pass(?![a-z])|\\bpass(?==)|_pwd|(?:api|access|private|" \
    "secret|" \
    "signing|encryption|licen[sc]e)[_-]?key|_key(?![a-z])|credential|(?<![a-z])auth(?![a-z])|cookie)"
#define NOT_ABOUT_A_PLACE \
    "(?<!file|path|dir|sock|url|uri|name|type|count|size|length|tokens|izer|command|helper)"
#define VALUE "(?|\"([^\"\\x00\\n]+)\"|'([^'\\x00\\n]+)'|([^\\s\\x00\"'&;,]+))"

/* The first group is the secret, or else the whole match. */
static const struct shape {
    const char *kind, *pattern;
} shapes[] = {
    {"token", "(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\\w{20,}|glpat-[\\w-]{16,}|xox[abeprs]-[\\w-]{10,}|(?"
              "<![A-Za-z0-9])sk-[\\w-]{20,}|[sr]k_(?:live|test)_\\w{10,}|"
              "npm_[A-Za-z0-9]{30,}|pypi-Ag[\\w-]{30,}|hf_[A-Za-z0-9]{30,}|ya29\\.[\\w-]{20,}|hvs\\.[\\w-]{"
              "20,}|SG\\.[\\w-]{16,}\\.[\\w-]{16,}|eyJ[\\w-]{8,}+\\.eyJ[\\w-]{4,}+\\.[\\w-]*)"},
    {"token", "hooks\\.slack\\.com/services/([\\w/]{20,})"},
    {"token", "(?i)(?:bearer|authorization[\"']?: *[\"']?(?:basic|token)) +([\\w.~+/=-]{8,})"},
    {"key", "(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\\w-]{35}|AGE-SECRET-KEY-1[A-Z0-9]{50,}"},
    {"password", "://[^\\s\\x00/:@]*+:([^\\s\\x00/]+)@"},
    {"password", "(?<![\\w-])(?:-u|--user)[\\x00 =][\"']?[^\\s\\x00:]++:(?!\\d+\\b)([^\\s\\x00\"']+)"},
    {"password", "(?<![\\w-])(?|-pass(?:in|out)?[\\x00 ]pass:|sshpass[\\x00 ]-p[\\x00 "
                 "]?|mysql\\w*+[^\\n]{0,200}?[\\x00 ]-p)([^\\s\\x00]+)"},
    {"secret", "(?i)(?<![\\w-])--[\\w-]{0,40}?" SECRET_NAME "s?[\\x00 ](?!-)" VALUE},
    {"secret", "(?i)" SECRET_NAME "[\\w.-]{0,40}+" NOT_ABOUT_A_PLACE
               "\\\\?[\"']? {0,3}(?:=(?!=)|:(?=[ \"'\\\\])) {0,3}\\\\?" VALUE},
    /* A whole argument or variable, whose value may hold spaces and punctuation. */
    {"secret", "(?i)(?<![^\\x00])[\\w-]{0,40}?" SECRET_NAME "[\\w-]{0,40}+" NOT_ABOUT_A_PLACE
               "=([^\\x00\\n]++)[\\x00\\n]"},
};

struct secret {
    struct secret *next; /* with the same lead, no longer than this */
    const char *kind;
    struct bytes text;
    size_t kept; /* a short value is known only by the name before it, which stays */
    uint64_t number;
};

struct secrets {
    pcre2_code *codes[LENGTH(shapes)];
    pcre2_match_data *match;
    struct map known, by_lead, replaced;
    uint8_t leads[1 << 16]; /* by their first two bytes */
    bool in_private_key, overflowed;
};

static void add_secret(struct secrets *secrets, const char *kind, struct bytes text, size_t kept)
{
    text.size = MIN(text.size, SECRET_SIZE_LIMIT);
    secrets->overflowed |= secrets->known.entries.count == SECRET_COUNT_LIMIT;
    if (text.size < LEAD || secrets->overflowed || map_get(&secrets->known, text))
        return;
    struct map_entry *entry = map_put(&secrets->known, text);
    struct secret *secret = entry->value = NEW(struct secret);
    *secret = (struct secret){.kind = kind, .text = {entry->key, text.size}, .kept = kept};
    struct secret **place =
        (struct secret **)&map_put(&secrets->by_lead, (struct bytes){text.data, LEAD})->value;
    while (*place && (*place)->text.size > text.size)
        place = &(*place)->next;
    secret->next = *place;
    *place = secret;
    secrets->leads[(uint8_t)text.data[0] << 8 | (uint8_t)text.data[1]] = 1;
}

/* A place, a variable that a shell has yet to expand, a switch, or what was redacted before. */
static bool is_no_secret(struct bytes value)
{
    static const char *const switches[] = {"true", "false", "yes",  "no", "on",
                                           "off",  "none",  "null", "0",  "1"};
    for (size_t i = 0; i < LENGTH(switches); i++)
        if (value.size == strlen(switches[i]) && strncasecmp(value.data, switches[i], value.size) == 0)
            return true;
    AUTO_FREE char *text = xmemdup(value.data, value.size);
    bool variable = *text == '$' && (text[1] == '{' || text[1] == '(' ||
                                     !text[1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")]);
    bool place = starts_with(text, "./") || starts_with(text, "~/") ||
                 (*text == '/' && islower((uint8_t)text[1]) &&
                  text[1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz")] == '/');
    return !*text || variable || place || strstr(text, REDACTED_MARK);
}

/* `context` ends with the value, and is needed if that alone would also hit innocent text. */
static void add_value(struct secrets *secrets, const char *kind, struct bytes context, size_t size)
{
    struct bytes value = {context.data + context.size - size, size};
    size -= size > 1 && value.data[size - 1] == '\\'; /* before an escaped quote */
    context.size -= value.size - size;
    value.size = size;
    if (is_no_secret(value))
        return;
    bool plain_word = true;
    for (size_t i = 0; i < size; i++)
        plain_word &= isalpha((uint8_t)value.data[i]) && (!i || islower((uint8_t)value.data[i]));
    bool after_colon =
        memmem(context.data, context.size - size, ": ", 2); /* "invalid token: expected a name" */
    if (size >= SHORTEST_SECRET && !(plain_word && after_colon && size < 12))
        add_secret(secrets, kind, value, 0);
    else
        add_secret(secrets, kind, context, context.size - size);
}

static void learn_shape(struct secrets *secrets, size_t shape, struct bytes text)
{
    for (size_t from = 0; from < text.size;) {
        int groups = pcre2_match(secrets->codes[shape], (PCRE2_SPTR)text.data, text.size, from, 0,
                                 secrets->match, NULL);
        const size_t *at = pcre2_get_ovector_pointer(secrets->match);
        if (groups < 1)
            return;
        const size_t *value = groups > 1 ? at + 2 : at;
        add_value(secrets, shapes[shape].kind, (struct bytes){text.data + at[0], value[1] - at[0]},
                  value[1] - value[0]);
        from = MAX(at[1], from + 1);
    }
}

/* Each line of a key is a secret of its own, however the lines are joined where it turns up. */
static void learn_private_keys(struct secrets *secrets, struct bytes text)
{
    for (const char *at = text.data, *end = text.data + text.size; at < end;) {
        const char *begin = secrets->in_private_key
                                ? at
                                : memmem(at, (size_t)(end - at), "PRIVATE KEY", strlen("PRIVATE KEY"));
        if (!begin)
            return;
        const char *mark = memmem(begin, (size_t)(end - begin), "-----END", strlen("-----END")),
                   *stop = mark ?: end;
        bool opened = secrets->in_private_key ||
                      (begin - at >= 5 &&
                       memmem(MAX(at, begin - 24), (size_t)(begin - MAX(at, begin - 24)), "BEGIN ", 6));
        for (const char *word = begin, *after; opened && word < stop;
             word = after + 1 + (after < stop && *after == '\\')) {
            for (after = word;
                 after < stop && (isalnum((uint8_t)*after) || (*after && strchr("+/=", *after)));)
                after++;
            if (after - word >= 16 || (after > word && after[-1] == '=' && after - word >= SHORTEST_SECRET))
                add_secret(secrets, "key", (struct bytes){word, (size_t)(after - word)}, 0);
        }
        secrets->in_private_key = opened && !mark;
        at = !opened ? begin + 1 : mark ? mark + 1 : end;
    }
}

void secrets_learn(struct secrets *secrets, struct bytes text)
{
    if (!text.size)
        return;
    for (size_t shape = 0; text.size >= SHORTEST_SECRET && shape < LENGTH(shapes); shape++)
        learn_shape(secrets, shape, text);
    learn_private_keys(secrets, text);
}

void secrets_learn_environment(struct secrets *secrets, char *const *environment)
{
    for (; *environment; environment++)
        secrets_learn(secrets, (struct bytes){*environment, strlen(*environment) + 1});
    secrets->in_private_key = false;
}

void secrets_add(struct secrets *secrets, const char *secret)
{
    add_secret(secrets, "secret", bytes_of(secret), 0);
}

int secrets_load(struct secrets *secrets, const char *path)
{
    AUTO(buf) struct buf saved = {0};
    AUTO(buf) struct buf text = {0};
    size_t number = 0;
    if (file_read(path, 16 * MIB, &saved) < 0)
        return -1;
    if (text_normalize(&text, buf_bytes(&saved)) < 0)
        return fail_in("%s", path);
    for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
        size_t size = strlen(line += strspn(line, " \t"));
        number++;
        while (size && isspace((uint8_t)line[size - 1]))
            line[--size] = '\0';
        if (size && size < LEAD && *line != '#')
            return fail("%s:%zu: a secret needs at least %d characters", path, number, LEAD);
        const char *name = line + (starts_with(line, "export ") ? strlen("export ") : 0);
        const char *value =
            name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
        bool named = value > name && value[0] == '=' && value[1] && value[1] != '=',
             quoted = named && strchr("\"'", value[1]) && line[size - 1] == value[1] && value[2];
        /* A line may be NAME=SECRET, or a secret that happens to have an equals sign: both readings are
         * taken. */
        add_secret(secrets, "secret", (struct bytes){line, size}, 0);
        if (named)
            add_secret(secrets, "secret", (struct bytes){value + 1 + quoted, strlen(value + 1) - 2 * quoted},
                       0);
    }
    return 0;
}

int secrets_check(const struct secrets *secrets)
{
    return secrets->overflowed
               ? fail("there are more than %d secrets; leave out the output with ks-cat first",
                      SECRET_COUNT_LIMIT)
               : 0;
}

static void add_marker(struct secrets *secrets, struct buf *out, struct secret *secret)
{
    if (!secret->number)
        secret->number =
            ++*(uint64_t *)map_make(&secrets->replaced, bytes_of(secret->kind), sizeof(uint64_t));
    buf_add(out, secret->text.data, secret->kept);
    buf_printf(out, REDACTED_MARK "%s-%llu>", secret->kind, (unsigned long long)secret->number);
}

size_t secrets_scrub(struct secrets *secrets, struct buf *out, struct bytes text, bool more)
{
    size_t copied = 0, at = 0;
    for (bool waiting = false; !waiting && at + LEAD <= text.size;) {
        bool possible = secrets->leads[(uint8_t)text.data[at] << 8 | (uint8_t)text.data[at + 1]];
        struct secret *secret =
            possible ? map_get(&secrets->by_lead, (struct bytes){text.data + at, LEAD}) : NULL;
        while (secret &&
               (memcmp(secret->text.data, text.data + at, MIN(secret->text.size, text.size - at)) != 0 ||
                (!more && secret->text.size > text.size - at)))
            secret = secret->next;
        waiting = secret && secret->text.size > text.size - at;
        if (secret && !waiting) {
            buf_add(out, text.data + copied, at - copied);
            add_marker(secrets, out, secret);
            copied = at += secret->text.size;
        }
        at += !secret;
    }
    /* The last few bytes could begin a secret, unless they end a line. */
    at = !more || (at + LEAD > text.size && text.size && text.data[text.size - 1] == '\n') ? text.size : at;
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
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        secrets->codes[i] = pcre2_compile((PCRE2_SPTR)shapes[i].pattern, PCRE2_ZERO_TERMINATED, 0, &(int){0},
                                          &(size_t){0}, NULL);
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
    for (size_t i = 0; i < LENGTH(shapes); i++)
        pcre2_code_free(secrets->codes[i]);
    pcre2_match_data_free(secrets->match);
    map_cleanup(&secrets->known);
    map_clear(&secrets->by_lead, NULL);
    map_cleanup(&secrets->replaced);
    free(secrets);
}
