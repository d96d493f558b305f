#include "content/match/embedded.h"

#include <ctype.h>

#include "content/match/search.h"

#define HEADERS_LIMIT (16 * KIB)
/* A format that cannot be decoded is believed only near the start, since programs hold such marks as data. */
#define TRUSTED_HEADER_LIMIT KIB
/* What starting a decoder costs, as a number of decoded bytes. It keeps data that is all marks within the
 * budget. */
#define ATTEMPT_COST 256
/* Less than this is not taken for a part of an upload that was split. */
#define PART_SIZE 256
#define BLANK_LINE "\r\n\r\n"
#define BLANK_LINE_SIZE 4

struct scanner {
    struct peeling *peeling;
    const struct stored *stored;
    uint64_t decoded_until, message_start;
};

struct stored take_scratch(struct peeling *peeling, struct scratch *scratch)
{
    struct stored stored = scratch_stored(scratch);
    if (scratch->problem && !peeling->unsupported)
        peeling->unsupported = xstrdup(scratch->problem);
    return stored;
}

static bool charge(struct peeling *peeling, uint64_t cost)
{
    peeling->exhausted |= cost > peeling->budget;
    peeling->budget -= MIN(cost, peeling->budget);
    return !peeling->exhausted;
}

struct peeled peel_body(struct peeling *peeling, const struct stored *body)
{
    struct peeled peeled =
        peel_guess(peeling, read_range(body, 0, body->size), (struct forced){0}, !peeling->repeating);
    if (peeled.broken && peeled.produced >= PART_SIZE)
        peeling->has_cut_body = true;
    else if (!peeled.produced && body->size >= PART_SIZE)
        peeling->has_split_body |= peeling->has_cut_body;
    return peeled;
}

static void attempt(struct scanner *scanner, uint64_t start, uint64_t end, struct forced forced, bool trusted)
{
    struct peeling *peeling = scanner->peeling;
    uint64_t hits = peeling->hits, whole_hits = peeling->whole_hits;
    bool is_body = !forced.encoding && !forced.archive;
    if (!charge(peeling, ATTEMPT_COST))
        return;

    struct stored range = stored_range(scanner->stored, start, end);
    struct peeled peeled = is_body ? peel_body(peeling, &range)
                                   : peel_guess(peeling, read_range(&range, 0, range.size), forced, trusted);
    uint64_t used = is_body && peeling->whole_hits > whole_hits ? end - start : peeled.consumed;
    /* A mark that was there by chance must not hide what follows it. */
    if (forced.archive && !peeled.produced && used < 2 * DETECTION_SIZE)
        used = 0;
    if (peeling->hits == hits && !peeling->repeating)
        peeling->explained += used;
    scanner->decoded_until = MAX(scanner->decoded_until, start + used);
}

/* Chunks and frames cut through whatever they carry, so that is joined in scratch space and searched as a
 * whole. */
static void search_framed(struct scanner *scanner, uint64_t start, const char *framing)
{
    struct peeling *peeling = scanner->peeling;
    AUTO(reading) struct reading reading = read_range(scanner->stored, start, scanner->stored->size);
    AUTO(source) struct source *payload = decoder_open(encoding_named(framing), &reading.source);
    AUTO(scratch) struct scratch joined = {0};
    scratch_add_source(&joined, payload);

    struct stored stored = take_scratch(peeling, &joined);
    if (stored.size && charge(peeling, ATTEMPT_COST + stored.size))
        search_carried(peeling, &stored);
    if (!payload->problem)
        scanner->decoded_until = MAX(scanner->decoded_until, start + reading.source.offset);
}

/* The value of a header, up to the end of `headers`; or NULL. `name` has a newline before it and a colon
 * after. */
static const char *header_value(const char *headers, const char *name)
{
    const char *found = strcasestr(headers, name);
    if (!found)
        return NULL;
    found += strlen(name);
    return found + strspn(found, " \t");
}

static bool value_is(const char *value, const char *word)
{
    return value && strncasecmp(value, word, strlen(word)) == 0;
}

static void note_unread_codings(struct peeling *peeling, const char *headers)
{
    static const char *const known[] = {"identity", "gzip",     "x-gzip",      "deflate", "br",
                                        "zstd",     "compress", "aws-chunked", "utf-8",   "\r"};
    const char *coding = header_value(headers, "\ncontent-encoding:");
    for (size_t i = 0; coding && i < LENGTH(known); i++)
        if (value_is(coding, known[i]))
            coding = NULL;

    if (coding)
        peeling->unsearched = "an HTTP body has a Content-Encoding for which there is no decoder";
    if (ends_with(headers, "PRI * HTTP/2.0\r\n"))
        peeling->unsearched = "HTTP/2 compresses its headers, which were not decoded";
}

/* The text before a blank line, back to the end of the previous message or to the last NUL. */
static const char *read_headers(const struct scanner *scanner, uint64_t end, struct buf *text)
{
    uint64_t start = MAX(MIN(scanner->message_start, end), end - MIN(end, HEADERS_LIMIT));
    ssize_t size = stored_read(scanner->stored, buf_reserve(text, end - start), end - start, start);
    text->size = (size_t)MAX(size, 0);
    const char *last_nul = memrchr(buf_text(text), '\0', text->size);
    return last_nul ? last_nul + 1 : text->data;
}

/* What follows a blank line may be an HTTP body or a part of a form, which needs no mark of its own. */
static void search_body(struct scanner *scanner, uint64_t start, struct bytes head)
{
    AUTO(buf) struct buf text = {0};
    const char *headers = read_headers(scanner, start - 2, &text);
    const char *length = header_value(headers, "\ncontent-length:");
    uint64_t end = scanner->stored->size;
    bool trusted = !scanner->peeling->repeating;
    size_t header_size;

    scanner->message_start = start;
    if (trusted && strstr(headers, "HTTP/"))
        note_unread_codings(scanner->peeling, headers);

    if (value_is(header_value(headers, "\nupgrade:"), "websocket")) {
        search_framed(scanner, start, "websocket");
    } else if (value_is(header_value(headers, "\ntransfer-encoding:"), "chunked")) {
        search_framed(scanner, start, "chunked");
    } else if (length) {
        /* An answer to HEAD has a length and no body, so the next message may follow at once. */
        end = start + MIN(strtoull(length, NULL, 10), end - start);
        if (!value_is(head.data, "HTTP/") && charge(scanner->peeling, end - start))
            attempt(scanner, start, end, (struct forced){0}, trusted);
        scanner->message_start = MAX(start, scanner->decoded_until);
    } else if (header_value(headers, "\ncontent-")) {
        struct forced forced = {.archive = archive_detect(head), .encoding = encoding_detect(head)};
        if (!forced.archive && !forced.encoding && (forced.encoding = encoding_try(head, &header_size)))
            start += header_size;
        if (forced.archive || forced.encoding)
            attempt(scanner, start, end, forced, trusted);
    }
}

static bool has_magic(struct bytes here, struct bytes magic)
{
    return magic.size && here.size > magic.size && memcmp(here.data, magic.data, magic.size) == 0;
}

static void try_archives(struct scanner *scanner, struct bytes here, uint64_t position, bool trusted)
{
    for (const struct archive_format *format = archive_formats; format->name; format++) {
        if (!has_magic(here, format->magic) || position < scanner->decoded_until + format->magic_offset ||
            (format->detect && !format->detect(here)))
            continue;
        attempt(scanner, position - format->magic_offset, scanner->stored->size,
                (struct forced){.archive = format}, trusted);
    }
}

/* `here` has the bytes of a trial, unless the data ends. */
static void try_marks(struct scanner *scanner, struct bytes here, uint64_t position)
{
    if (position < scanner->decoded_until)
        return;
    if (has_magic(here, bytes_of(BLANK_LINE)) && here.size > BLANK_LINE_SIZE + strlen("HTTP/")) {
        search_body(scanner, position + BLANK_LINE_SIZE,
                    (struct bytes){here.data + BLANK_LINE_SIZE, here.size - BLANK_LINE_SIZE});
        return;
    }

    bool near_start = position < TRUSTED_HEADER_LIMIT && !scanner->peeling->repeating;
    const struct encoding *encoding = encoding_detect(here);
    try_archives(scanner, here, position, near_start);
    if (encoding && encoding->compresses)
        attempt(scanner, position, scanner->stored->size, (struct forced){.encoding = encoding},
                near_start && encoding->magic_size > 4);
}

/* A set of pairs of bytes. */
struct pairs {
    uint8_t bits[(UINT16_MAX + 1) / 8];
};

static inline unsigned pair_at(const char *at)
{
    return (unsigned)(uint8_t)at[0] << 8 | (uint8_t)at[1];
}

static void add_pair(struct pairs *pairs, const char *at)
{
    pairs->bits[pair_at(at) / 8] |= (uint8_t)(1 << pair_at(at) % 8);
}

static void list_marks(struct pairs *pairs)
{
    /* Besides the blank line, these are zlib's headers for its other levels, and a skippable frame of zstd.
     */
    static const char *const others[] = {BLANK_LINE, "\x78\x01", "\x78\x5e", "\x78\xda", "\x50\x2a"};
    for (size_t i = 0; i < LENGTH(others); i++)
        add_pair(pairs, others[i]);
    for (const struct encoding *encoding = encodings; encoding->name; encoding++)
        if (encoding->opening.size)
            add_pair(pairs, encoding->opening.data);
    for (const struct archive_format *format = archive_formats; format->name; format++)
        if (format->magic.size)
            add_pair(pairs, format->magic.data);
}

void search_marks(struct peeling *peeling, const struct stored *stored, uint64_t start)
{
    AUTO(reading) struct reading reading = read_range(stored, start, stored->size);
    struct scanner scanner = {.peeling = peeling, .stored = stored, .decoded_until = start};
    struct pairs marks = {0};
    list_marks(&marks);

    for (struct bytes next;
         !peeling->exhausted && (next = source_peek(&reading.source, 2 * TRIAL_SIZE)).size > 1;) {
        size_t size = next.size - (next.size >= 2 * TRIAL_SIZE ? TRIAL_SIZE : 1);
        for (size_t i = 0; i < size; i++) {
            unsigned pair = pair_at(next.data + i);
            if (marks.bits[pair / 8] >> pair % 8 & 1)
                try_marks(&scanner, (struct bytes){next.data + i, next.size - i},
                          start + reading.source.offset + i);
        }
        source_skip(&reading.source, size);
    }
}
