/* Parses the text of claims. The `usage` of each kind in kinds.c is its grammar. */
#include "judge/claims/claim.h"

#include <ctype.h>
#include <strings.h>

#include "base/address.h"
#include "base/error.h"
#include "base/text.h"
#include "base/words.h"
#include "judge/claims/peers.h"

#define MAX_EXIT_STATUS 255
#define NESTING_LIMIT 8
#define CLAIM_COUNT_LIMIT 10000

static int parse_claim(char **words, size_t count, int depth, struct claim **result);

static void claim_free(struct claim *claim)
{
    if (!claim)
        return;
    free(claim->text);
    free(claim->source);
    free(claim->destination);
    free(claim->word);
    strings_cleanup(&claim->globs);
    strings_cleanup(&claim->pattern);
    strings_cleanup(&claim->peers);
    regex_free(claim->regex);
    claim_free(claim->inner);
    free(claim);
}
DEFINE_CLEANUP(claim)

static const struct claim_kind *find_kind(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    const struct claim_kind *nearest = NULL;
    for (const struct claim_kind *kind = claim_kinds; kind->name; kind++) {
        if (strcasecmp(kind->name, name) == 0)
            return kind;
        suggestion_offer(&suggestion, kind->name);
        if (suggestion.best == kind->name)
            nearest = kind;
    }

    if (nearest)
        error_set(0, "unknown claim '%s'; did you mean '%s'?", name, nearest->name);
    else
        error_set(0, "unknown claim '%.80s'; ks-claims(5) lists them", name);
    return NULL;
}

static int parse_glob(struct claim *claim, const char *word)
{
    const char *open = strchr(word, '{');
    const char *comma = open ? strchr(open, ',') : NULL;

    if (!*word || streq(word, "!"))
        return fail("a path is empty");

    /* Taken literally, a word with braces would match nothing, and a prohibition would pass. */
    if (comma && strchr(comma, '}') && (open == word || open[-1] != '\\'))
        return fail("'%s': braces do not expand; list each path", word);
    strings_add(&claim->globs, word);
    return 0;
}

static int parse_exclusion(struct claim *claim, const char *word)
{
    if (*word != '!')
        return fail("'%s' is one word too many; quote a path that has spaces", word);
    return parse_glob(claim, word);
}

static int parse_path(char **path, const char *word)
{
    *path = xstrdup(word);
    return *word ? 0 : fail("a path is empty");
}

static int parse_source(struct claim *claim, const char *word)
{
    return parse_path(&claim->source, word);
}

static int parse_destination(struct claim *claim, const char *word)
{
    return parse_path(&claim->destination, word);
}

static int parse_pattern(struct claim *claim, const char *word)
{
    while (*word)
        if (words_split(&word, NULL, &claim->pattern) < 0)
            return -1;
    return claim->pattern.count ? 0 : fail("the command pattern is empty");
}

static int parse_count(struct claim *claim, const char *word)
{
    return parse_number(word, &claim->number);
}

static int parse_test_count(struct claim *claim, const char *word)
{
    if (parse_number(word, &claim->number) < 0)
        return -1;
    return claim->number ? 0 : fail("a run of no tests never passes");
}

static int parse_status(struct claim *claim, const char *word)
{
    if (parse_number(word, &claim->number) < 0 || claim->number > MAX_EXIT_STATUS)
        return fail("'%s' is not an exit status (0 to 255)", word);
    return 0;
}

static int parse_time(struct claim *claim, const char *word)
{
    return parse_duration(word, &claim->number);
}

static int parse_bytes(struct claim *claim, const char *word)
{
    return parse_size(word, &claim->number);
}

static int parse_regex(struct claim *claim, const char *word)
{
    claim->word = xstrdup(word);
    claim->regex = regex_new(word);
    return claim->regex ? 0 : -1;
}

static int parse_symbol(struct claim *claim, const char *word)
{
    claim->word = xstrdup(word);
    return *word ? 0 : fail("the symbol is empty");
}

static int parse_name(struct claim *claim, const char *word)
{
    claim->word = xstrdup(word);
    return *word ? 0 : fail("the name is empty");
}

static int parse_peer(struct claim *claim, const char *word)
{
    strings_add(&claim->peers, word);
    return peer_pattern_check(word);
}

static int parse_daemon(struct claim *claim, const char *word)
{
    if (starts_with(word, UNIX_PREFIX))
        return parse_peer(claim, word);
    if (parse_pattern(claim, word) < 0)
        return -1;
    if (!claim->pattern.at[0][strspn(claim->pattern.at[0], "*?")])
        return fail("'%s' would trust every process; name the daemon", word);
    return 0;
}

/* The upper-case words of a usage. CLAIM is handled by parse_arguments(). */
static const struct {
    const char *name;
    int (*parse)(struct claim *claim, const char *word);
} arguments[] = {
    {"GLOB", parse_glob},       {"!GLOB", parse_exclusion},  {"SRC", parse_source},
    {"DST", parse_destination}, {"PATTERN", parse_pattern},  {"N", parse_count},
    {"STATUS", parse_status},   {"TIME", parse_time},        {"SIZE", parse_bytes},
    {"REGEX", parse_regex},     {"SYMBOL", parse_symbol},    {"ADDR", parse_peer},
    {"DAEMON", parse_daemon},   {"COUNT", parse_test_count}, {"NAME", parse_name},
};

static int parse_argument(struct claim *claim, struct bytes name, const char *word)
{
    for (size_t i = 0; i < LENGTH(arguments); i++)
        if (bytes_equal(name, bytes_of(arguments[i].name)))
            return arguments[i].parse(claim, word);

    claim->successfully |= bytes_equal(name, bytes_of("successfully"));

    /* Any other word of a usage, such as "to", must be there literally. */
    if (strlen(word) == name.size && strncasecmp(word, name.data, name.size) == 0)
        return 0;
    return fail("expected '%.*s' before '%s'%s", (int)name.size, name.data, word,
                claim->pattern.count ? ", or quotes around the whole command" : "");
}

/* Parses the words from `word` up to `end` by the kind's usage. There, a bracket makes all the rest optional,
 * and "..." takes every word that is left. */
static int parse_arguments(struct claim *claim, char **word, char **end, int depth)
{
    static const char after_name[] = ".] ";

    for (const char *usage = claim->kind->usage; *usage; usage += strspn(usage, after_name)) {
        if (*usage == '[') {
            if (word == end)
                break;
            usage++;
        }

        struct bytes name = {usage, strcspn(usage, after_name)};
        usage += name.size;
        bool repeats = *usage == '.';

        if (word == end)
            return fail("%.*s is missing", (int)name.size, name.data);
        if (bytes_equal(name, bytes_of("CLAIM")))
            return parse_claim(word, (size_t)(end - word), depth + 1, &claim->inner);

        /* A unit may be a word of its own, as in "max-time 5 s". */
        bool has_unit = bytes_equal(name, bytes_of("TIME")) || bytes_equal(name, bytes_of("SIZE"));
        if (has_unit && end - word == 2) {
            AUTO_FREE char *joined = xprintf("%s %s", word[0], word[1]);
            return parse_argument(claim, name, joined);
        }

        do {
            if (parse_argument(claim, name, *word) < 0)
                return -1;
            word++;
        } while (repeats && word < end);
    }

    if (word != end)
        return fail("'%s' is one word too many; quote what has spaces", *word);
    return 0;
}

/* In a claim with a SRC, the exclusions apply to that tree. In any other, they need a glob to apply to. */
static bool has_only_exclusions(const struct claim *claim)
{
    if (!claim->globs.count || claim->source)
        return false;

    vec_each(glob, &claim->globs)
        if (**glob != '!')
            return false;
    return true;
}

static int parse_claim(char **words, size_t count, int depth, struct claim **result)
{
    AUTO(claim) struct claim *claim = NEW(struct claim);
    struct buf text = {0};

    if (depth > NESTING_LIMIT)
        return fail("claims nest at most %d deep", NESTING_LIMIT);
    claim->kind = find_kind(words[0]);
    if (!claim->kind)
        return -1;
    if (depth && claim->kind->declaration)
        return fail("%s is no claim, and stands on a line of its own", claim->kind->name);

    if (parse_arguments(claim, words + 1, words + count, depth) < 0) {
        /* An error in the inner claim already has the usage of that claim. */
        bool in_inner_claim = strstr(claim->kind->usage, "CLAIM") && claim->regex && count > 2;
        if (in_inner_claim)
            return -1;
        return fail("%s (usage: %s%s%s)", error_message(), claim->kind->name, *claim->kind->usage ? " " : "",
                    claim->kind->usage);
    }
    if (has_only_exclusions(claim))
        return fail("there are only exclusions; say what they are excluded from, such as '**'");

    buf_puts(&text, claim->kind->name);
    for (size_t i = 1; i < count; i++) {
        buf_char(&text, ' ');
        words_quote(&text, words[i]);
    }
    claim->text = buf_take(&text);
    *result = TAKE(claim);
    return 0;
}

/* Refuses a path written as on Windows. Words are split as by a shell, so src\main.c would become srcmain.c
 * and match nothing. */
static int check_separators(const strings *words, const strings *as_typed, size_t first)
{
    for (size_t i = first; i < words->count; i++) {
        const char *backslash = strchr(as_typed->at[i], '\\');
        if (backslash && isalnum((uint8_t)backslash[1]) && !streq(words->at[i], as_typed->at[i]))
            return fail("'%s': a path is written with /, and a backslash in a name needs quotes",
                        as_typed->at[i]);
    }
    return 0;
}

/* Takes one claim off `*text` and splits it into words. A REGEX keeps its backslashes, so the text is split a
 * second time in that way, and each REGEX is taken from there. It is always the word after the name of a
 * claim, and another claim may follow it. */
static int split_claim(const char **text, const strings *defines, strings *words)
{
    AUTO(strings) strings as_regexes = {0};
    const char *again = *text;

    if (words_split(text, defines, words) < 0 || words_split_regex(&again, defines, &as_regexes) < 0)
        return -1;
    for (size_t name = 0; name + 1 < words->count; name += 2) {
        const struct claim_kind *kind = find_kind(words->at[name]);
        if (kind && strstr(kind->usage, "GLOB") && !strstr(kind->usage, "PATTERN"))
            return check_separators(words, &as_regexes, name + 1);
        if (!kind || !starts_with(kind->usage, "REGEX"))
            break;
        replace_string(&words->at[name + 1], xstrdup(as_regexes.at[name + 1]));
    }
    return 0;
}

int claims_parse(const char *text, const char *origin, const strings *defines, claims *list)
{
    for (size_t line = 1; *text;) {
        AUTO(strings) strings words = {0};
        const char *start = text;
        struct claim *claim = NULL;

        if (split_claim(&text, defines, &words) < 0 ||
            (words.count && parse_claim(words.at, words.count, 0, &claim) < 0))
            return starts_with(origin, "--") ? fail_in("%s", origin) : fail_in("%s:%zu", origin, line);
        if (claim)
            vec_push(list, claim);
        if (list->count > CLAIM_COUNT_LIMIT)
            return fail("%s: more than %d claims", origin, CLAIM_COUNT_LIMIT);

        for (; start < text; start++)
            line += *start == '\n';
    }
    return 0;
}

size_t claims_count(const claims *list)
{
    size_t count = 0;
    vec_each(claim, list)
        count += !(*claim)->kind->declaration;
    return count;
}

void claims_truncate(claims *list, size_t count)
{
    while (list->count > count)
        claim_free(list->at[--list->count]);
}

void claims_cleanup(claims *list)
{
    claims_truncate(list, 0);
    free(list->at);
    *list = (claims){0};
}
