/* Parses the text of a call and its values. It accepts any bytes, since logs come from elsewhere. */
#include "collect/record/strace/syntax.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <sys/un.h>

#include "collect/record/strace/constants.h"

#define COMMENT_START " /* "
#define COMMENT_END "*/"
#define CONSTANT_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_HEX_DIGITS 2U
#define MAX_OCTAL_DIGITS 3U

/* Returns what follows the string whose opening quote is at `at`. */
static const char *skip_string(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at ? at + 1 : at;
}

/*
 * Returns what follows the annotation that begins at `at`. A path has its own angle brackets escaped, but
 * may end in a nested <char 1:3>. A socket has an arrow between square brackets, whose > closes nothing.
 */
static const char *skip_annotation(const char *at)
{
    bool is_path = at[1] == '/';
    int angles = 0, squares = 0;

    while (*at) {
        if (*at == '"' && !is_path) {
            at = skip_string(at);
            continue;
        }

        if (*at == '[' && !is_path)
            squares++;
        else if (*at == ']' && !is_path)
            squares--;
        else if (*at == '<')
            angles++;
        else if (*at == '>' && squares <= 0)
            angles--;

        at++;
        if (angles <= 0)
            break;
    }
    return at;
}

/* An annotation follows a number, AT_FDCWD or, with -X verbose, the comment that names AT_FDCWD. */
static bool begins_annotation(const char *start, const char *at)
{
    return *at == '<' && at > start && strchr("0123456789D/", at[-1]) && at[1] != '<';
}

/* Skips a whole string or annotation, or else one character. `start` limits how far it may look back. */
static const char *skip_token(const char *start, const char *at)
{
    if (*at == '"')
        return skip_string(at);
    if (begins_annotation(start, at))
        return skip_annotation(at);
    return at + 1;
}

/* Returns the comma or closing bracket that ends the value at `start`, or the end of the text. */
static const char *skip_value(const char *start)
{
    const char *at = start;

    for (size_t depth = 0; *at; at = skip_token(start, at)) {
        bool closes = strchr(")]}", *at);
        if (!depth && (closes || *at == ','))
            break;

        if (closes)
            depth--;
        else if (strchr("([{", *at))
            depth++;
    }
    return at;
}

/* Whether `at` is a closing parenthesis with " = " and a result after it. */
static bool result_follows(const char *at)
{
    if (*at != ')')
        return false;

    const char *equals = at + 1 + strspn(at + 1, " ");
    return equals > at + 1 && starts_with(equals, "= ") && equals[2] && strchr("-?0123456789", equals[2]);
}

const char *syntax_find_end(const char *text, bool lenient)
{
    const char *at = strchr(text, '(');
    if (at) {
        do {
            at = skip_value(at + 1);
        } while (*at == ',');
        if (result_follows(at))
            return at;
    }
    if (!lenient)
        return NULL;

    /* Quotes and brackets may be unbalanced, so take the last thing that looks like a result. */
    for (size_t i = strlen(text); i > 0; i--)
        if (result_follows(text + i - 1))
            return text + i - 1;
    return NULL;
}

/*
 * -X verbose prints each constant as a number with its name in a comment, so without comments it reads like
 * -X raw. The comments of --pidns-translation stay, because syntax_pid() needs them.
 */
static void remove_comments(char *text)
{
    if (!strstr(text, COMMENT_START))
        return;

    char *out = text;
    for (const char *at = text; *at;) {
        const char *next;
        if (starts_with(at, COMMENT_START)) {
            next = strstr(at, COMMENT_END) ?: strchr(at, '\0') - strlen(COMMENT_END);
            if (!memmem(at, (size_t)(next - at), "PID NS", strlen("PID NS"))) {
                at = next + strlen(COMMENT_END);
                continue;
            }
        } else {
            next = skip_token(text, at);
        }

        memmove(out, at, (size_t)(next - at));
        out += next - at;
        at = next;
    }
    *out = '\0';
}

bool syntax_split(char *text, struct call_text *call)
{
    remove_comments(text);
    char *end = (char *)syntax_find_end(text, true);
    char *at = strchr(text, '(');
    if (!end || !at || at > end)
        return false;

    *at++ = '\0';
    *end = '\0';
    *call =
        (struct call_text){.name = text, .arguments = {""}, .result = strchr(end + 1, '=') + strlen("= ")};

    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++) {
        at += strspn(at, " ");
        call->arguments[i] = at;
        at = (char *)skip_value(at);
        if (*at)
            *at++ = '\0';
    }
    return true;
}

const char *syntax_after(const char *text, const char *token)
{
    for (const char *at = text; at && *at; at = skip_token(text, at))
        if (*at == *token && starts_with(at, token))
            return at + strlen(token);
    return NULL;
}

bool syntax_next_item(const char **rest)
{
    const char *at = *rest;
    if (!at)
        return false;

    if (*at != '[') {
        at = skip_value(at);
        if (*at != ',')
            return false;
    }
    *rest = at + 1 + strspn(at + 1, " ");
    return **rest && **rest != ']';
}

uint64_t syntax_number(const char *text)
{
    if (!text)
        return 0;
    if (starts_with(text, "~0"))
        return UINT32_MAX;

    /* A number that is passed by pointer is printed in brackets. */
    const char *at = *text == '[' ? text + 1 : text;
    uint64_t value = 0;
    while (*at) {
        char *end = (char *)at + strspn(at, CONSTANT_CHARACTERS);
        if (isdigit((uint8_t)*at) || *at == '-')
            value |= strtoull(at, &end, 0);
        else
            value |= strace_constant((struct bytes){at, (size_t)(end - at)});

        if (starts_with(end, " or ")) /* It joins two names of one number. */
            at = end + strlen(" or ");
        else if (*end == '|')
            at = end + 1;
        else
            break;
    }
    return value;
}

bool syntax_is_null(const char *text)
{
    return starts_with(text, "NULL") || streq(text, "0");
}

uint32_t syntax_pid(const char *text)
{
    if (!text)
        return 0;

    const char *rest = text + strcspn(text, " ,");
    if (starts_with(rest, COMMENT_START) && isdigit((uint8_t)rest[strlen(COMMENT_START)]))
        return (uint32_t)syntax_number(rest + strlen(COMMENT_START));
    return (uint32_t)syntax_number(text);
}

bool syntax_result(const char *result, int64_t *value)
{
    if (starts_with(result, "? ERESTART")) {
        *value = -EINTR;
    } else if (starts_with(result, "-1 ")) {
        const char *name = result + strlen("-1 ");
        uint64_t error = strace_constant((struct bytes){name, strcspn(name, " ")});
        *value = -(int64_t)(error ?: EINVAL);
    } else if (*result != '?') {
        *value = (int64_t)syntax_number(result);
    } else {
        return false;
    }
    return true;
}

/* Appends the byte that an escape stands for, and returns what follows it. `at` is past the backslash. */
static const char *read_escape(const char *at, struct buf *out)
{
    static const char letters[] = "ntrvf", meanings[] = "\n\t\r\v\f";
    bool hex = *at == 'x';
    const char *digits = hex ? at + 1 : at;
    size_t count = hex ? MIN(strspn(digits, "0123456789abcdef"), MAX_HEX_DIGITS)
                       : MIN(strspn(digits, "01234567"), MAX_OCTAL_DIGITS);

    if (count) {
        char number[MAX_OCTAL_DIGITS + 1] = {0};
        memcpy(number, digits, count);
        buf_char(out, (char)strtol(number, NULL, hex ? 16 : 8));
        return digits + count;
    }

    const char *letter = strchr(letters, *at);
    buf_char(out, (char)(letter ? meanings[letter - letters] : *at));
    return at + 1;
}

/* Appends the text with its escapes decoded. Returns where it stopped: at one of `ends`, or at the NUL. */
static const char *unescape(const char *at, const char *ends, struct buf *out)
{
    while (*at && !strchr(ends, *at)) {
        if (*at == '\\' && at[1])
            at = read_escape(at + 1, out);
        else
            buf_char(out, *at++);
    }
    buf_text(out);
    return at;
}

enum string_status syntax_string(const char *text, struct buf *out)
{
    if (!text || *text != '"')
        return STRING_NONE;

    const char *end = unescape(text + 1, "\"", out);
    return !*end || starts_with(end, "\"...") ? STRING_CUT : STRING_WHOLE;
}

bool syntax_annotation(const char *text, struct buf *out, bool *deleted)
{
    const char *at = text + strspn(text, "-0123456789AT_FDCW");
    out->size = 0;
    if (!begins_annotation(text, at))
        return false;

    /* With -xx even the first slash of a path is escaped. */
    const char *content = at + 1, *end = skip_annotation(at);
    if (*content == '/' || *content == '\\') {
        unescape(content, "<>", out);
    } else {
        const char *content_end = end[-1] == '>' ? end - 1 : end;
        buf_add(out, content, (size_t)(content_end - content));
    }

    /* Before 5.19, strace put the mark inside the angle brackets. */
    *deleted = starts_with(end, "(deleted)");
    if (ends_with(buf_text(out), " (deleted)")) {
        out->size -= strlen(" (deleted)");
        *deleted = true;
    }
    buf_text(out);
    return true;
}

/* With -X raw, a field in network byte order is printed as a string of its bytes. */
static bool read_raw_field(const char *text, void *field, size_t size)
{
    AUTO(buf) struct buf bytes = {0};
    if (syntax_string(text, &bytes) != STRING_WHOLE || bytes.size != size)
        return false;

    memcpy(field, bytes.data, size);
    return true;
}

static bool read_port(const char *fields, in_port_t *port)
{
    const char *text = syntax_after(fields, "_port=") ?: "";
    if (!starts_with(text, "htons("))
        return read_raw_field(text, port, sizeof(*port));

    *port = htons((uint16_t)syntax_number(text + strlen("htons(")));
    return true;
}

static bool read_ip(const char *fields, int family, void *ip, size_t size)
{
    AUTO(buf) struct buf text = {0};

    syntax_string(syntax_after(fields, family == AF_INET ? "inet_addr(" : "inet_pton(AF_INET6, "), &text);
    if (inet_pton(family, buf_text(&text), ip) == 1)
        return true;
    return read_raw_field(syntax_after(fields, "_addr="), ip, size);
}

static bool read_internet_address(const char *fields, int family, struct buf *out)
{
    in_port_t port;
    if (!read_port(fields, &port))
        return false;

    if (family == AF_INET) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = port};
        if (!read_ip(fields, family, &address.sin_addr, sizeof(address.sin_addr)))
            return false;
        buf_add(out, &address, sizeof(address));
    } else {
        struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = port};
        if (!read_ip(fields, family, &address.sin6_addr, sizeof(address.sin6_addr)))
            return false;
        buf_add(out, &address, sizeof(address));
    }
    return true;
}

bool syntax_sockaddr(const char *text, struct buf *out)
{
    out->size = 0;
    if (!text || syntax_is_null(text))
        return true;
    if (!starts_with(text, "{sa_family="))
        return false;

    const char *fields = text + 1, *family_text = fields + strlen("sa_family=");
    sa_family_t family = (sa_family_t)syntax_number(family_text);
    if (family == AF_INET || family == AF_INET6)
        return read_internet_address(fields, family, out);

    const char *path = syntax_after(fields, "sun_path=");
    if (family == AF_UNIX && path) {
        buf_add(out, &family, sizeof(family));
        if (*path == '@') { /* This marks an abstract name, which begins with a NUL. */
            buf_char(out, '\0');
            path++;
        }
        syntax_string(path, out);
        return true;
    }

    /* A family that constants.c lacks is parsed as 0. It becomes AF_MAX, so as not to pass for AF_UNSPEC. */
    bool unspecified = starts_with(family_text, "AF_UNSPEC") || (!family && *family_text == '0');
    if (family != AF_UNIX && !unspecified)
        buf_add(out, &(struct sockaddr){.sa_family = family ?: AF_MAX}, sizeof(struct sockaddr));
    return true;
}
