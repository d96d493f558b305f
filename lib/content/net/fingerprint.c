/*
 * Computes fingerprints. The name of each header or field decides whether its value goes into both, only into
 * the strict one, or into neither.
 */
#include "content/net/fingerprint.h"

#include <ctype.h>
#include <zlib.h>

#include "content/net/packet.h"

#define NAME_LIMIT 64
#define CACHE_SLOTS 512
#define SHORTEST_HTTP_METHOD 3
#define HTTP2_PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

/* Frame types. */
enum {
    HTTP2_DATA = 0,
    HTTP2_HEADERS = 1,
};

/* What a header or a field says about a request. */
enum value_role {
    ROLE_CONTENT, /* what is asked for */
    ROLE_UNKNOWN,
    ROLE_ATTEMPT, /* which try this is */
};

/* Names are compared in lower case and without punctuation. After a *, the rest may be any part of a name. */
static const char *const attempt_headers[] = {
    "*requestid",    "*reqid",     "*correlation", "*trace",   "*spanid",       "*b3",
    "*nonce",        "*retry",     "*retries",     "*attempt", "*idempot",      "*invocation",
    "*signature",    "*timestamp", "*deadline",    "*timeout", "date",          "xdate",
    "xamzdate",      "xmsdate",    "xgoogdate",    "baggage",  "amzsdkrequest", "xrequeststart",
    "contentlength", NULL};
static const char *const content_headers[] = {
    "host",       "*range",      "*accept",    "ifmatch",     "ifnonematch", "ifmodifiedsince", "contenttype",
    "xamztarget", "*copysource", "soapaction", "destination", "*offset",     "*methodoverride", NULL};
static const char *const attempt_fields[] = {"attempt", "attempts", "retry",          "retrycount",
                                             "try",     "nonce",    "idempotencykey", NULL};
/* In a query or a body these can also select what is asked for. The empty one is jQuery's "_". */
static const char *const unknown_fields[] = {
    "*attempt",     "*retry",   "*retries",  "*nonce",     "*requestid", "*reqid",
    "*correlation", "*traceid", "*spanid",   "*signature", "*timestamp", "ts",
    "time",         "sentat",   "cachebust", "",           NULL};

/* A name, in the form in which it is compared. */
struct field_name {
    char text[NAME_LIMIT + 1];
};

static struct field_name normalise(struct bytes raw_name)
{
    struct field_name name = {{0}};
    size_t size = 0;
    for (size_t i = 0; i < raw_name.size && size < NAME_LIMIT; i++)
        if (isalnum((uint8_t)raw_name.data[i]))
            name.text[size++] = (char)tolower((uint8_t)raw_name.data[i]);
    return name;
}

static bool is_listed(const struct field_name *name, const char *const *list)
{
    for (; *list; list++)
        if (**list == '*' ? strstr(name->text, *list + 1) != NULL : streq(name->text, *list))
            return true;
    return false;
}

static const char *find(struct bytes text, const char *word)
{
    return text.size ? memmem(text.data, text.size, word, strlen(word)) : NULL;
}

/* Takes off what comes before `separator`, or all that is left, and drops the separator. */
static struct bytes take_until(struct bytes *rest, struct bytes separator)
{
    const char *found =
        rest->size && separator.size ? memmem(rest->data, rest->size, separator.data, separator.size) : NULL;
    struct bytes taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};

    if (found)
        *rest = (struct bytes){found + separator.size, rest->size - taken.size - separator.size};
    else
        *rest = (struct bytes){0};
    return taken;
}

/* Adds bytes to a fingerprint, whose upper half is a count of bytes and whose lower half is their CRC. */
static void mix(uint64_t *sum, struct bytes bytes)
{
    if (bytes.size)
        *sum = ((*sum >> 32) + bytes.size) << 32 |
               crc32((uint32_t)*sum, (const Bytef *)bytes.data, (uInt)bytes.size);
}

static void add_value(struct fingerprint *fingerprint, struct bytes bytes, enum value_role role)
{
    bool were_equal = fingerprint->strict == fingerprint->loose;
    if (role != ROLE_ATTEMPT)
        mix(&fingerprint->strict, bytes);

    /* While the two are equal, one CRC serves both. */
    if (role == ROLE_CONTENT && were_equal)
        fingerprint->loose = fingerprint->strict;
    else if (role == ROLE_CONTENT)
        mix(&fingerprint->loose, bytes);
}

static bool is_name_character(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '-';
}

/*
 * The roles are cached, since searching the lists for each name would cost more than the rest of the capture.
 */
static enum value_role role_of_name(struct bytes raw_name)
{
    static _Thread_local struct cached_role {
        char raw_name[NAME_LIMIT];
        size_t size;
        enum value_role role;
    } cache[CACHE_SLOTS];

    size_t hash = 0;
    for (size_t i = 0; i < raw_name.size; i++)
        hash = hash * 31 + (uint8_t)raw_name.data[i];
    struct cached_role *slot = &cache[hash % CACHE_SLOTS];
    if (bytes_equal(raw_name, (struct bytes){slot->raw_name, slot->size}))
        return slot->role;

    struct field_name name = normalise(raw_name);
    memcpy(slot->raw_name, raw_name.data, raw_name.size);
    slot->size = raw_name.size;
    if (is_listed(&name, attempt_fields))
        slot->role = ROLE_ATTEMPT;
    else
        slot->role = is_listed(&name, unknown_fields) ? ROLE_UNKNOWN : ROLE_CONTENT;
    return slot->role;
}

/* The role of the field whose name ends at `separator`, as in NAME=VALUE or "NAME": VALUE. */
static enum value_role field_role(const char *start, const char *separator, bool is_rpc)
{
    const char *end = separator - (separator > start && separator[-1] == '"'), *first = end;
    while (first > start && end - first < NAME_LIMIT && is_name_character(first[-1]))
        first--;
    if (first == end)
        return ROLE_CONTENT;

    struct bytes raw_name = {first, (size_t)(end - first)};
    if (is_rpc && bytes_equal(raw_name, bytes_of("id")))
        return ROLE_UNKNOWN;
    return role_of_name(raw_name);
}

/* Adds a request line or a body, with the value of each field in the role that its name gives it. */
static void add_fields(struct fingerprint *fingerprint, struct bytes text)
{
    if (!text.size)
        return;

    bool is_rpc = find(text, "\"jsonrpc\"");
    const char *done = text.data, *end = text.data + text.size;
    for (const char *at = done; at < end; at++) {
        enum value_role role = *at == '=' || *at == ':' ? field_role(done, at, is_rpc) : ROLE_CONTENT;
        if (role == ROLE_CONTENT)
            continue;

        const char *value = at + 1;
        while (value < end && (*value == ' ' || *value == '"'))
            value++;
        const char *after = value;
        while (after < end && (is_name_character(*after) || (*after && strchr(".:+/%", *after))))
            after++;

        add_value(fingerprint, (struct bytes){done, (size_t)(value - done)}, ROLE_CONTENT);
        add_value(fingerprint, (struct bytes){value, (size_t)(after - value)}, role);
        done = after;
        at = after - 1;
    }
    add_value(fingerprint, (struct bytes){done, (size_t)(end - done)}, ROLE_CONTENT);
}

static enum value_role header_role(const struct field_name *name, struct bytes value)
{
    bool is_signed =
        streq(name->text, "authorization") && (find(value, "ignature=") || find(value, "nonce="));
    if (is_signed || is_listed(name, attempt_headers))
        return ROLE_ATTEMPT;
    return is_listed(name, content_headers) ? ROLE_CONTENT : ROLE_UNKNOWN;
}

/* Returns the boundary of a multipart body, which clients choose at random. */
static struct bytes add_headers(struct fingerprint *fingerprint, struct bytes headers)
{
    struct bytes boundary = {0};
    while (headers.size) {
        struct bytes line = take_until(&headers, bytes_of("\r\n")), value = line;
        struct field_name name = normalise(take_until(&value, bytes_of(":")));
        if (streq(name.text, "contenttype")) {
            boundary = line;
            line = take_until(&boundary, bytes_of("boundary="));
        }
        add_value(fingerprint, line, header_role(&name, value));
    }

    if (boundary.size && *boundary.data == '"')
        take_until(&boundary, bytes_of("\""));
    return take_until(&boundary, bytes_of("\""));
}

struct fingerprint fingerprint_message(struct bytes head, struct bytes body)
{
    struct fingerprint fingerprint = {0};
    add_fields(&fingerprint, take_until(&head, bytes_of("\r\n")));
    struct bytes boundary = add_headers(&fingerprint, head);
    while (body.size)
        add_fields(&fingerprint, take_until(&body, boundary));
    return fingerprint;
}

bool http_request_begins(struct bytes start)
{
    size_t method = 0;
    while (method < start.size && isupper((uint8_t)start.data[method]))
        method++;
    if (method < SHORTEST_HTTP_METHOD || method == start.size || start.data[method] != ' ')
        return false;
    return find(take_until(&start, bytes_of("\r\n")), " HTTP/1.");
}

bool http2_begins(struct bytes start)
{
    return start.size >= strlen(HTTP2_PREFACE) &&
           memcmp(start.data, HTTP2_PREFACE, strlen(HTTP2_PREFACE)) == 0;
}

/* Headers are compressed against those of earlier requests, so they count only where there is no body. */
uint64_t fingerprint_http2(struct bytes frames)
{
    struct wire_reader reader = {.rest = frames};
    uint64_t sums[HTTP2_HEADERS + 1] = {0};
    wire_take(&reader, http2_begins(frames) ? strlen(HTTP2_PREFACE) : 0);

    while (reader.rest.size && !reader.failed) {
        uint32_t size = wire_number(&reader, 3);
        uint32_t type = wire_number(&reader, 1);
        wire_take(&reader, 1); /* flags */
        wire_take(&reader, 4); /* stream identifier */
        struct bytes payload = wire_take(&reader, size);
        if (type == HTTP2_DATA || type == HTTP2_HEADERS)
            mix(&sums[type], payload);
    }
    return sums[HTTP2_DATA] ?: sums[HTTP2_HEADERS];
}
