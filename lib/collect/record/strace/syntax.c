#include "collect/record/strace/syntax.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <sys/un.h>

#include "collect/record/strace/constants.h"

static const char *skip_string(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at != '\0');
}

/* A path has its angle brackets escaped, but may end in <char 1:3>; a socket has an arrow in its brackets. */
static const char *skip_note(const char *at)
{
    bool path = at[1] == '/';
    int depth = 0, brackets = 0;
    while (*at) {
        if (*at == '"' && !path) {
            at = skip_string(at);
            continue;
        }
        brackets += path ? 0 : (*at == '[') - (*at == ']');
        depth += (*at == '<') - (*at == '>' && brackets <= 0);
        if (at++, depth <= 0)
            break;
    }
    return at;
}

static bool begins_note(const char *start, const char *at)
{
    /* It follows a number, AT_FDCWD or, with -X verbose, the comment that names AT_FDCWD. */
    return *at == '<' && at > start && strchr("0123456789D/", at[-1]) && at[1] != '<';
}

/* Past one character, or a whole string or note. */
static const char *step(const char *start, const char *at)
{
    return *at == '"' ? skip_string(at) : begins_note(start, at) ? skip_note(at) : at + 1;
}

/* The comma or closing bracket that ends the value at `start`, or the end of the text. */
static const char *skip_value(const char *start)
{
    const char *at = start;
    for (size_t depth = 0; *at; at = step(start, at)) {
        bool closes = strchr(")]}", *at);
        if (!depth && (closes || *at == ','))
            break;
        depth += closes ? -1 : strchr("([{", *at) != NULL;
    }
    return at;
}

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
    while (at && *(at = skip_value(at + 1)) == ',')
        ;
    if (at && result_follows(at))
        return at;
    for (at = text + strlen(text); lenient && at-- > text;)
        if (result_follows(at))
            return at;
    return NULL;
}

/* -X verbose gives each constant as -X raw does, with its name in a comment. Those of pids say more. */
static void remove_comments(char *text)
{
    char *kept = strstr(text, " /* ") ? text : NULL;
    for (const char *at = kept; at && *at;) {
        const char *end = starts_with(at, " /* ") ? strstr(at, "*/") : NULL;
        if (starts_with(at, " /* ") && !end)
            end = strchr(at, '\0') - strlen("*/");
        if (end && !memmem(at, (size_t)(end - at), "PID NS", strlen("PID NS"))) {
            at = end + strlen("*/");
            continue;
        }

        const char *next = end ? end : step(text, at);
        memmove(kept, at, (size_t)(next - at));
        kept += next - at;
        at = next;
    }
    if (kept)
        *kept = '\0';
}

bool syntax_split(char *text, struct spelled_call *call)
{
    remove_comments(text);
    char *end = (char *)syntax_find_end(text, true), *at = strchr(text, '(');
    if (!end || !at || at > end)
        return false;
    *at++ = *end = '\0';
    *call = (struct spelled_call){.name = text, .arguments = {""}, .result = strchr(end + 1, '=') + 2};
    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++) {
        call->arguments[i] = at += strspn(at, " ");
        at = (char *)skip_value(at);
        if (*at)
            *at++ = '\0';
    }
    return true;
}

const char *syntax_after(const char *text, const char *token)
{
    for (const char *at = text; at && *at; at = step(text, at))
        if (*at == *token && starts_with(at, token))
            return at + strlen(token);
    return NULL;
}

bool syntax_next_item(const char **rest)
{
    const char *at = *rest;
    if (!at || (*at != '[' && *(at = skip_value(at)) != ','))
        return false;
    *rest = at + 1 + strspn(at + 1, " ");
    return **rest && **rest != ']';
}

uint64_t syntax_number(const char *text)
{
    uint64_t value = 0;
    if (text && starts_with(text, "~0"))
        return UINT32_MAX;
    for (const char *at = text ? text + (*text == '[') : ""; *at;) {
        char *end = (char *)at + strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (isdigit((uint8_t)*at) || *at == '-')
            value |= strtoull(at, &end, 0);
        else
            value |= strace_constant((struct bytes){at, (size_t)(end - at)});
        if (starts_with(end, " or ")) /* two names of one number */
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
    const char *comment = text ? text + strcspn(text, " ,") : "";
    return (uint32_t)syntax_number(starts_with(comment, " /* ") && isdigit((uint8_t)comment[4]) ? comment + 4
                                                                                                : text);
}

bool syntax_result(const char *result, int64_t *value)
{
    const char *name = result + strcspn(result, " ");
    if (starts_with(result, "? ERESTART"))
        *value = -EINTR;
    else if (starts_with(result, "-1 "))
        *value = -(int64_t)(strace_constant((struct bytes){name + 1, strcspn(name + 1, " ")}) ?: EINVAL);
    else if (*result != '?')
        *value = (int64_t)syntax_number(result);
    else
        return false;
    return true;
}

/* Returns where it stopped: at one of `ends`, or the end of the text. */
static const char *unescape(const char *at, const char *ends, struct buf *out)
{
    static const char letters[] = "ntrvf", meanings[] = "\n\t\r\v\f";
    while (*at && !strchr(ends, *at)) {
        if (*at != '\\' || !at[1]) {
            buf_char(out, *at++);
            continue;
        }
        bool hex = *++at == 'x';
        size_t count = MIN(strspn(at + hex, hex ? "0123456789abcdef" : "01234567"), hex ? 2U : 3U);
        const char *letter = strchr(letters, *at);
        char digits[4] = {0};
        memcpy(digits, at + hex, count);
        buf_char(out, (char)(count    ? strtol(digits, NULL, hex ? 16 : 8)
                             : letter ? meanings[letter - letters]
                                      : *at));
        at += count ? count + hex : 1;
    }
    buf_text(out);
    return at;
}

enum spelled_string syntax_string(const char *text, struct buf *out)
{
    if (!text || *text != '"')
        return STRING_NONE;
    const char *end = unescape(text + 1, "\"", out);
    return !*end || starts_with(end, "\"...") ? STRING_CUT : STRING_WHOLE;
}

bool syntax_note(const char *text, struct buf *out, bool *deleted)
{
    const char *at = text + strspn(text, "-0123456789AT_FDCW");
    out->size = 0;
    if (!begins_note(text, at))
        return false;
    const char *end = skip_note(at);
    if (at[1] == '/' || at[1] == '\\')
        unescape(at + 1, "<>", out);
    else
        buf_add(out, at + 1, (size_t)(end - at) - 1 - (end[-1] == '>'));
    *deleted = starts_with(end, "(deleted)");
    if (ends_with(buf_text(out), " (deleted)")) { /* as strace before 5.19 has it */
        out->size -= strlen(" (deleted)");
        *deleted = true;
    }
    buf_text(out);
    return true;
}

/* With -X raw a field in network byte order is a string of its bytes. */
static bool read_raw_field(const char *text, void *field, size_t size)
{
    AUTO(buf) struct buf bytes = {0};
    if (syntax_string(text, &bytes) != STRING_WHOLE || bytes.size != size)
        return false;
    memcpy(field, bytes.data, size);
    return true;
}

static bool read_internet_address(const char *fields, int family, struct buf *out)
{
    const char *spelled_port = syntax_after(fields, "_port=") ?: "";
    in_port_t port;
    if (starts_with(spelled_port, "htons("))
        port = htons((uint16_t)syntax_number(spelled_port + strlen("htons(")));
    else if (!read_raw_field(spelled_port, &port, sizeof(port)))
        return false;

    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = port};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = port};
    bool is_v4 = family == AF_INET;
    void *ip = is_v4 ? (void *)&v4.sin_addr : &v6.sin6_addr;
    AUTO(buf) struct buf name = {0};
    syntax_string(syntax_after(fields, is_v4 ? "inet_addr(" : "inet_pton(AF_INET6, "), &name);
    if (inet_pton(family, buf_text(&name), ip) != 1 &&
        !read_raw_field(syntax_after(fields, "_addr="), ip,
                        is_v4 ? sizeof(v4.sin_addr) : sizeof(v6.sin6_addr)))
        return false;

    buf_add(out, is_v4 ? (void *)&v4 : &v6, is_v4 ? sizeof(v4) : sizeof(v6));
    return true;
}

bool syntax_sockaddr(const char *text, struct buf *out)
{
    out->size = 0;
    if (!text || syntax_is_null(text))
        return true;
    if (!starts_with(text, "{sa_family="))
        return false;

    const char *fields = text + 1, *spelled_family = fields + strlen("sa_family=");
    sa_family_t family = (sa_family_t)syntax_number(spelled_family);
    if (family == AF_INET || family == AF_INET6)
        return read_internet_address(fields, family, out);

    const char *path = syntax_after(fields, "sun_path=");
    if (family == AF_UNIX && path) {
        buf_add(out, &family, sizeof(family));
        buf_add(out, "", *path == '@');
        syntax_string(path + (*path == '@'), out);
        return true;
    }

    bool unspecified = starts_with(spelled_family, "AF_UNSPEC") || (!family && *spelled_family == '0');
    if (family != AF_UNIX && !unspecified)
        buf_add(out, &(struct sockaddr){family ?: AF_MAX}, sizeof(struct sockaddr));
    return true;
}
