/* Text is copied from left to right. Wherever a word or a token begins, each kind of placeholder is tried. */
#include "evidence/normalize/normalizer.h"

#include <ctype.h>

#include "base/address.h"
#include "base/path.h"
#include "base/random_name.h"
#include "base/units.h"

/* These end a word of a path or of an argument. */
#define SEPARATORS "/=,:; \t\n'\"@"
/* The start of Linux's default ip_local_port_range. */
#define FIRST_EPHEMERAL_PORT 32768
/* A smaller number is too common to be taken for a pid, unless the text says that it is one. */
#define FIRST_DISTINCT_PID 1000
/* The same for the pid of the very process that the text is from. Pids start again here when they wrap. */
#define FIRST_REUSED_PID 300
#define LONGEST_PID 7
#define ANCESTOR_LIMIT 16
/* The heap, the stack and the libraries lie at random addresses of this many hexadecimal digits. */
#define ADDRESS_DIGITS 12
/* A SHA-1 has this many hexadecimal digits. Nobody draws as many at random for a name. */
#define DIGEST_DIGITS 40
/* The parts of a version are shorter than this, and a pid or a counter seldom is. */
#define SERIAL_DIGITS 3
/* The start of a command line, in which the path of its program is looked for. */
#define PROGRAM_WIDTH 64

/* Learning. */

static void add_port(struct normalizer *normalizer, const char *text)
{
    struct address address;
    if (!address_parse(text, &address) || address.port < FIRST_EPHEMERAL_PORT)
        return;

    uint32_t port = address.port;
    set_add(&normalizer->ports, KEY(port));
}

static void add_process(struct normalizer *normalizer, uint32_t pid, uint64_t parent)
{
    *(uint32_t *)map_make(&normalizer->parents, KEY(pid), sizeof(uint32_t)) = (uint32_t)parent;
}

void normalizer_observe(struct normalizer *normalizer, const struct event *event)
{
    /* Scans and judgements come before or after the run, and may come much later. */
    if (event->pid || event->type == EVENT_RUN || event->type == EVENT_END) {
        normalizer->earliest = normalizer->earliest ?: event->time;
        normalizer->latest = MAX(normalizer->latest, event->time);
    }

    switch (event->type) {
    case EVENT_RUN:
        if (!normalizer->directory && *event->run.directory == '/' && event->run.directory[1])
            normalizer->directory = xstrdup(event->run.directory);
        normalizer->replayed_start = event->run.replays;
        normalizer->replayed_duration = event->run.replays_duration;
        break;
    case EVENT_FORK:
        add_process(normalizer, event->pid, event->fork.ppid);
        break;
    case EVENT_EXEC:
        add_process(normalizer, event->pid, event->exec.ppid);
        break;
    case EVENT_BIND:
        add_port(normalizer, event->bind.address);
        add_port(normalizer, event->bind.local);
        break;
    case EVENT_ACCEPT:
    case EVENT_CONNECT:
        add_port(normalizer, event->connect.local);
        break;
    default:
        break;
    }
}

static bool is_digest(struct bytes token)
{
    size_t digits = 0;

    while (digits < token.size && isxdigit((uint8_t)token.data[digits]))
        digits++;
    return digits == token.size && digits >= DIGEST_DIGITS;
}

void normalizer_add_temporary(struct normalizer *normalizer, const char *name)
{
    struct bytes rest = bytes_of(name);
    if (rest.size < RANDOM_PART_LENGTH || !set_add(&normalizer->temporary_names, rest))
        return;

    if (!name_looks_random(rest))
        set_add(&normalizer->plain_names, rest);
    for (struct bytes token; token_next(&rest, &token);) {
        if (!token_looks_random(token) || is_digest(token))
            continue;
        bool *drawn = map_make(&normalizer->random_tokens, token, sizeof(*drawn));
        *drawn |= path_looks_like_mktemp(name);
    }
}

void normalizer_add_drawn(struct normalizer *normalizer, const char *name)
{
    struct bytes rest = bytes_of(name), last = {0};
    if (!set_has(&normalizer->plain_names, rest))
        return;

    map_remove(&normalizer->plain_names, rest);
    for (struct bytes token; token_next(&rest, &token);)
        if (token.size >= RANDOM_PART_LENGTH)
            last = token;
    if (last.size)
        *(bool *)map_make(&normalizer->random_tokens, last, sizeof(bool)) = true;
}

/* A result is often written as NAME.tmp and then renamed, which does not make its name a random one. */
void normalizer_add_lasting(struct normalizer *normalizer, const char *name)
{
    struct bytes rest = bytes_of(name);

    for (struct bytes token; normalizer->random_tokens.entries.count && token_next(&rest, &token);) {
        const bool *drawn = map_get(&normalizer->random_tokens, token);
        if (drawn && !*drawn)
            free(map_remove(&normalizer->random_tokens, token));
    }
}

void normalizer_finish(struct normalizer *normalizer)
{
    run_times_cleanup(&normalizer->times);
    int64_t earliest = normalizer->earliest, latest = normalizer->latest;
    if (normalizer->replayed_start) {
        int64_t duration = MAX(time_between(earliest, latest), normalizer->replayed_duration);

        earliest = normalizer->replayed_start;
        latest = time_after(earliest, duration);
    }
    run_times_init(&normalizer->times, earliest, latest);
}

void normalizer_cleanup(struct normalizer *normalizer)
{
    free(normalizer->directory);
    run_times_cleanup(&normalizer->times);
    map_cleanup(&normalizer->parents);
    set_cleanup(&normalizer->ports);
    set_cleanup(&normalizer->temporary_names);
    set_cleanup(&normalizer->plain_names);
    map_cleanup(&normalizer->random_tokens);
}

/* Returns the length of the longest run of letters, digits and underscores. */
static size_t longest_alphanumeric(const char *text)
{
    size_t longest = 0, length = 0;

    for (const char *at = text; *at; at++) {
        length = isalnum((uint8_t)*at) || *at == '_' ? length + 1 : 0;
        longest = MAX(longest, length);
    }
    return longest;
}

/* It must have room in its name for a random part, and have "tmp" or "temp" there or lie in a temporary
 * directory. */
bool path_looks_like_mktemp(const char *path)
{
    const char *name = path_basename(path);
    const char *mark = strcasestr(name, "tmp") ?: strcasestr(name, "temp");
    struct bytes parent = {path, (size_t)(name - path)};

    if (longest_alphanumeric(mark ? mark + strlen("tmp") : name) < RANDOM_PART_LENGTH)
        return false;
    return mark || bytes_equal(parent, bytes_of("/tmp/")) || bytes_equal(parent, bytes_of("/var/tmp/"));
}

/* A short random part need not look like one, as in cmTC_4f1ab, so this asks for small letters and versions.
 */
bool name_may_be_data(const char *name)
{
    struct bytes rest = bytes_of(name);
    for (struct bytes token; token_next(&rest, &token);)
        if (is_digest(token))
            return true;

    for (const char *at = name; *at; at++)
        if ((at > name && isupper((uint8_t)*at)) || strspn(at, "0123456789") >= SERIAL_DIGITS)
            return false;
    return !name_looks_random(bytes_of(name)) && !path_looks_like_mktemp(name);
}

/* Names. */

/* Whether `prefix` stands directly before `at`, which points into `text`. */
static bool is_preceded_by(const char *text, const char *at, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(at - text) >= length && memcmp(at - length, prefix, length) == 0;
}

static bool is_pid_in_proc(const char *text, const char *at)
{
    return isdigit((uint8_t)*at) &&
           (is_preceded_by(text, at, "/proc/") || is_preceded_by(text, at, "/task/"));
}

void normalize_exactly(const struct normalizer *normalizer, struct buf *out, const char *text)
{
    const char *directory = normalizer->directory;
    size_t length = directory ? strlen(directory) : 0;

    for (const char *at = text; *at;) {
        struct bytes word = {at, strcspn(at, SEPARATORS)};

        if (length && strncmp(at, directory, length) == 0 && strchr(SEPARATORS, at[length])) {
            buf_char(out, '.');
            word.size = length;
        } else if (!word.size) {
            buf_char(out, *at);
            word.size = 1;
        } else if (set_has(&normalizer->temporary_names, word)) {
            buf_puts(out, "<temporary>");
        } else if (is_pid_in_proc(text, at)) {
            buf_puts(out, "<pid>");
        } else {
            buf_add(out, word.data, word.size);
        }
        at += word.size;
    }
}

/* Any text. */

/* A piece of the text, and what replaces it. */
struct placeholder_match {
    size_t length; /* 0 if there is none */
    const char *placeholder;
    size_t kept; /* how much of its start stays */
    bool is_moment;
};

static bool is_name_character(char c)
{
    return is_token_character(c) || c == '_' || c == '-' || c == '.';
}

static struct bytes span_at(struct bytes line, size_t at, bool (*belongs)(char c))
{
    struct bytes span = {line.data + at, 0};

    while (at + span.size < line.size && belongs(span.data[span.size]))
        span.size++;
    return span;
}

static struct placeholder_match match_directory(const struct normalizer *normalizer, struct bytes line,
                                                size_t at)
{
    size_t length = normalizer->directory ? strlen(normalizer->directory) : 0;

    if (!length || length > line.size - at || memcmp(line.data + at, normalizer->directory, length) != 0 ||
        (at + length < line.size && is_name_character(line.data[at + length])))
        return (struct placeholder_match){0};
    return (struct placeholder_match){length, "."};
}

/* Returns the length of the word if it is in the set, or 0. A full stop may follow it. */
static size_t match_name(struct bytes word, const struct map *names)
{
    if (word.size < RANDOM_PART_LENGTH || word.size > NAME_MAX)
        return 0;
    if (set_has(names, word))
        return word.size;

    struct bytes stem = {word.data, word.size - 1};
    return word.data[stem.size] == '.' && set_has(names, stem) ? stem.size : 0;
}

void find_names(struct buf *out, struct bytes text, const struct map *names)
{
    for (size_t at = 0; names->entries.count && at < text.size; at++) {
        struct bytes word = span_at(text, at, is_name_character);
        size_t length = match_name(word, names);

        if (length)
            buf_printf(out, " %.*s", (int)length, word.data);
        at += word.size;
    }
}

static struct placeholder_match match_temporary(const struct normalizer *normalizer, struct bytes line,
                                                size_t at)
{
    size_t length = match_name(span_at(line, at, is_name_character), &normalizer->temporary_names);

    return (struct placeholder_match){length, "<temporary>"};
}

static bool is_self_or_ancestor(const struct normalizer *normalizer, uint32_t number, uint32_t pid)
{
    for (int i = 0; pid && pid != number && i < ANCESTOR_LIMIT; i++) {
        const uint32_t *parent = map_get(&normalizer->parents, KEY(pid));
        pid = parent ? *parent : 0;
    }
    return pid == number && number >= FIRST_REUSED_PID;
}

/* Returns the offset at which the first word of the line ends, if that is before `at`. */
static size_t end_of_program(struct bytes line, size_t at)
{
    const char *space = memchr(line.data, ' ', MIN(at, PROGRAM_WIDTH));
    return space ? (size_t)(space - line.data) : 0;
}

/* A long run has so many pids that any number may be one, so something must suggest that this one is meant as
 * one. */
static bool is_pid(const struct normalizer *normalizer, struct bytes line, struct bytes token,
                   uint32_t number, uint32_t pid)
{
    static const char *const words[] = {"pid", "ppid", "ps", "p", "kill", "process", "parent", "child", NULL};
    size_t at = (size_t)(token.data - line.data);

    if (!map_get(&normalizer->parents, KEY(number)))
        return false;
    if (line_has_word_before(line, at, words) || line_has_word_before(line, end_of_program(line, at), words))
        return true;

    bool bracketed = at && strchr("[(=", line.data[at - 1]) && at + token.size < line.size &&
                     strchr("])=", token.data[token.size]);
    return (number >= FIRST_DISTINCT_PID && (bracketed || token.size == line.size)) ||
           is_self_or_ancestor(normalizer, number, pid);
}

/* The value of digits that could be a pid or a port, or 0. */
static uint32_t small_number(struct bytes digits)
{
    uint32_t number = 0;

    for (size_t i = 0; i < digits.size; i++) {
        if (i == LONGEST_PID || !isdigit((uint8_t)digits.data[i]))
            return 0;
        number = number * 10 + (uint32_t)(digits.data[i] - '0');
    }
    return number;
}

/* A script makes a name of its own as in conf$$. Returns how many characters come before the pid, or 0. */
static size_t stem_before_pid(const struct normalizer *normalizer, struct bytes token, uint32_t pid)
{
    size_t stem = token.size;
    while (stem && isdigit((uint8_t)token.data[stem - 1]))
        stem--;

    uint32_t number = small_number((struct bytes){token.data + stem, token.size - stem});
    return is_self_or_ancestor(normalizer, number, pid) ? stem : 0;
}

static const char *match_number(const struct normalizer *normalizer, struct bytes line, struct bytes token,
                                uint32_t pid)
{
    static const char *const words[] = {"port", "listening", NULL};
    size_t at = (size_t)(token.data - line.data);
    uint32_t number = small_number(token);
    if (!number)
        return NULL;

    if (is_pid_in_proc(line.data, token.data) || is_pid(normalizer, line, token, number, pid))
        return "<pid>";

    /* Likewise for ports. One in a command's arguments was most likely handed to it by a server. */
    bool may_be_port = pid || token.size == line.size || (at && line.data[at - 1] == ':') ||
                       line_has_word_before(line, at, words);
    return may_be_port && set_has(&normalizer->ports, KEY(number)) ? "<port>" : NULL;
}

static bool is_address(struct bytes token)
{
    return token.size == strlen("0x") + ADDRESS_DIGITS && token.data[0] == '0' && token.data[1] == 'x' &&
           strchr("57af", token.data[2]);
}

static struct placeholder_match match_token(const struct normalizer *normalizer, struct bytes line, size_t at,
                                            struct text_origin origin)
{
    size_t length = run_times_match_moment(&normalizer->times, line, at);
    if (length)
        return (struct placeholder_match){.length = length, .placeholder = "<time>", .is_moment = true};

    struct bytes token = span_at(line, at, is_token_character);
    size_t stem = stem_before_pid(normalizer, token, origin.pid);
    if (stem)
        return (struct placeholder_match){.length = token.size, .placeholder = "<pid>", .kept = stem};
    if (token.size >= RANDOM_PART_LENGTH && map_get(&normalizer->random_tokens, token))
        return (struct placeholder_match){token.size, "<random>"};
    if (!isdigit((uint8_t)*token.data))
        return (struct placeholder_match){0};
    if (origin.is_log && is_address(token))
        return (struct placeholder_match){token.size, "<address>"};
    if (origin.is_log && small_number(token) && is_preceded_by(line.data, token.data, "goroutine "))
        return (struct placeholder_match){token.size, "<goroutine>"};

    length = origin.is_log ? run_times_match_duration(&normalizer->times, line, at) : 0;
    if (length)
        return (struct placeholder_match){length, "<duration>"};

    const char *placeholder = match_number(normalizer, line, token, origin.pid);
    return (struct placeholder_match){placeholder ? token.size : 0, placeholder};
}

static struct placeholder_match match_any(const struct normalizer *normalizer, struct bytes line, size_t at,
                                          struct text_origin origin)
{
    struct placeholder_match found = {0};

    if (line.data[at] == '/')
        return match_directory(normalizer, line, at);
    if (!at || !is_name_character(line.data[at - 1]))
        found = match_temporary(normalizer, line, at);
    if (!found.length && is_token_character(line.data[at]))
        found = match_token(normalizer, line, at, origin);
    return found;
}

/* A time in another notation is a difference, so its placeholder shows the notation: <0000-00-00a00:00:00>.
 * The fraction of a second is left out, since programs drop its trailing zeros. */
static void add_notation(struct buf *out, struct bytes moment)
{
    buf_char(out, '<');
    for (size_t i = 0; i < moment.size; i++) {
        char c = moment.data[i];
        bool has_next = i + 1 < moment.size;
        if ((c == '.' || c == ',') && has_next && isdigit((uint8_t)moment.data[i + 1]))
            break;

        bool pads_day = c == ' ' && i && moment.data[i - 1] == ' ';
        if (isdigit((uint8_t)c) || pads_day)
            buf_char(out, '0');
        else
            buf_char(out, isalpha((uint8_t)c) ? 'a' : c);
    }
    buf_char(out, '>');
}

bool normalize_loosely(const struct normalizer *normalizer, struct buf *out, struct bytes line,
                       struct text_origin origin)
{
    size_t start = out->size;
    bool has_moment = false;

    for (size_t at = 0; at < line.size;) {
        struct placeholder_match found = match_any(normalizer, line, at, origin);
        if (!found.length) {
            size_t length = span_at(line, at, is_token_character).size ?: 1;
            buf_add(out, line.data + at, length);
            at += length;
            continue;
        }

        /* A column of times is padded to its width. */
        while (streq(found.placeholder, "<duration>") && out->size > start + 1 &&
               out->data[out->size - 1] == ' ' && out->data[out->size - 2] == ' ')
            out->size--;
        buf_add(out, line.data + at, found.kept);
        if (found.is_moment)
            add_notation(out, (struct bytes){line.data + at, found.length});
        else
            buf_puts(out, found.placeholder);
        has_moment |= found.is_moment;
        at += found.length;
    }
    return has_moment;
}
