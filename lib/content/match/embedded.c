/*
 * Scans bytes for the start of something that can be decoded.
 *
 * Only the places that the survey has marked are read. At each signature there (signatures.h),
 * try_signatures() starts a decoder. Signatures in the bytes that a decoder has consumed are skipped.
 */
#include "content/match/embedded.h"

#include <ctype.h>

#include "content/match/signatures.h"

#define HEADERS_LIMIT (16 * KIB)
/*
 * A format that we cannot decode is reported only if it begins before this offset and has a magic number of
 * more than UNTRUSTED_MAGIC_SIZE bytes, since programs hold magic numbers as data. A decoder that ends with
 * STEP_UNTRIED is reported wherever it began.
 */
#define TRUSTED_HEADER_LIMIT KIB
#define UNTRUSTED_MAGIC_SIZE 4
/*
 * Starting a decoder is charged to the budget as this many decoded bytes. That bounds the time spent on data
 * that consists of nothing but signatures.
 */
#define ATTEMPT_COST 256
#define CRLF_SIZE 2
#define READ_SIZE (64 * KIB)

struct scanner {
    struct unwrapper *unwrapper;
    const struct stored *stored;
    payload_searcher *search_payload;
    uint64_t decoded_until; /* the end of the bytes that decoders have consumed */
    uint64_t message_start; /* the earliest offset at which the next HTTP headers can begin */
};

/* Takes `cost` from the budget. Returns false once the search has to stop. */
static bool charge(struct unwrapper *unwrapper, uint64_t cost)
{
    unwrapper->exhausted |= cost > unwrapper->budget;
    unwrapper->budget -= MIN(cost, unwrapper->budget);
    return !unwrapper->exhausted;
}

/* Unwraps the range from `start` to `end`. Without a format in `hint`, the range is an HTTP body. */
static void try_range(struct scanner *scanner, uint64_t start, uint64_t end, struct format_hint hint)
{
    struct unwrapper *unwrapper = scanner->unwrapper;
    uint64_t hits = unwrapper->hits, whole_hits = unwrapper->whole_hits;
    bool is_body = !hint.encoding && !hint.archive;
    if (!charge(unwrapper, ATTEMPT_COST))
        return;

    struct stored range = stored_range(scanner->stored, start, end);
    struct unwrap_result result =
        is_body ? unwrap_body(unwrapper, &range)
                : unwrap_speculatively(unwrapper, stored_reader_open(&range, 0, range.size), hint);
    uint64_t used = is_body && unwrapper->whole_hits > whole_hits ? end - start : result.consumed;

    /* A magic number that was there by chance must not hide what follows it. */
    if (hint.archive && !result.produced && used < 2 * DETECTION_SIZE)
        used = 0;
    if (unwrapper->hits == hits && !unwrapper->second_pass)
        unwrapper->explained += used;
    scanner->decoded_until = MAX(scanner->decoded_until, start + used);
}

/*
 * HTTP chunks and WebSocket frames cut through whatever they carry, so their payloads are joined in a scratch
 * file and searched as a whole. `framing` is the name of an encoding.
 */
static void search_framed(struct scanner *scanner, uint64_t start, const char *framing)
{
    struct unwrapper *unwrapper = scanner->unwrapper;
    AUTO(stored_reader) struct stored_reader reader =
        stored_reader_open(scanner->stored, start, scanner->stored->size);
    AUTO(source) struct source *payload = decoder_open(encoding_named(framing), &reader.source);
    AUTO(scratch) struct scratch joined = {0};
    scratch_add_source(&joined, payload);

    struct stored stored = unwrapper_read_scratch(unwrapper, &joined);
    if (stored.size && charge(unwrapper, ATTEMPT_COST + stored.size))
        scanner->search_payload(unwrapper, &stored);
    if (!payload->problem)
        scanner->decoded_until = MAX(scanner->decoded_until, start + reader.source.offset);
}

/* Returns where the value of a header begins in `headers`, or NULL. `name` has the form "\nname:". */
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

static void note_unread_codings(struct unwrapper *unwrapper, const char *headers)
{
    static const char *const known[] = {"identity", "gzip",     "x-gzip",      "deflate", "br",
                                        "zstd",     "compress", "aws-chunked", "utf-8",   "\r"};
    const char *coding = header_value(headers, "\ncontent-encoding:");
    for (size_t i = 0; coding && i < LENGTH(known); i++)
        if (value_is(coding, known[i]))
            coding = NULL;

    if (coding)
        unwrapper->unsearched = "an HTTP body has a Content-Encoding for which there is no decoder";
    if (ends_with(headers, "PRI * HTTP/2.0\r\n"))
        unwrapper->unsearched = "HTTP/2 compresses its headers, which were not decoded";
}

/* Returns the text before `end`, back to the end of the previous message or to the last NUL. */
static const char *read_headers(const struct scanner *scanner, uint64_t end, struct buf *text)
{
    uint64_t start = MAX(MIN(scanner->message_start, end), end - MIN(end, HEADERS_LIMIT));
    ssize_t size = stored_read(scanner->stored, buf_reserve(text, end - start), end - start, start);
    text->size = (size_t)MAX(size, 0);
    const char *last_nul = memrchr(buf_text(text), '\0', text->size);
    return last_nul ? last_nul + 1 : text->data;
}

/* Searches a body that has no Content-Length. Only a format that marks its own end can be decoded there. */
static void search_unsized_body(struct scanner *scanner, uint64_t start, struct bytes head)
{
    struct format_hint hint = {
        .archive = archive_detect(head),
        .encoding = encoding_detect(head),
        .trusted = !scanner->unwrapper->second_pass,
    };
    size_t header_size = 0;

    if (!hint.archive && !hint.encoding)
        hint.encoding = encoding_try(head, &header_size);
    if (hint.archive || hint.encoding)
        try_range(scanner, start + header_size, scanner->stored->size, hint);
}

/*
 * Searches what follows a blank line. It may be an HTTP body or a part of a multipart form, so it is worth
 * decoding even without a magic number. `head` is its first bytes.
 */
static void search_body(struct scanner *scanner, uint64_t start, struct bytes head)
{
    AUTO(buf) struct buf text = {0};
    const char *headers = read_headers(scanner, start - CRLF_SIZE, &text);
    const char *length = header_value(headers, "\ncontent-length:");

    scanner->message_start = start;
    if (!scanner->unwrapper->second_pass && strstr(headers, "HTTP/"))
        note_unread_codings(scanner->unwrapper, headers);

    if (value_is(header_value(headers, "\nupgrade:"), "websocket")) {
        search_framed(scanner, start, "websocket");
    } else if (value_is(header_value(headers, "\ntransfer-encoding:"), "chunked")) {
        search_framed(scanner, start, "chunked");
    } else if (length) {
        /* An answer to HEAD has a length and no body, so the next message may follow at once. */
        uint64_t end = start + MIN(strtoull(length, NULL, 10), scanner->stored->size - start);
        if (!value_is(head.data, "HTTP/") && charge(scanner->unwrapper, end - start))
            try_range(scanner, start, end, (struct format_hint){0});
        scanner->message_start = MAX(start, scanner->decoded_until);
    } else if (header_value(headers, "\ncontent-")) {
        search_unsized_body(scanner, start, head);
    }
}

static void try_archives(struct scanner *scanner, struct bytes here, uint64_t position, bool trusted)
{
    for (const struct archive_format *format = archive_formats; format->name; format++) {
        if (!has_magic(here, format->magic) || position < scanner->decoded_until + format->magic_offset ||
            (format->detect && !format->detect(here)))
            continue;
        try_range(scanner, position - format->magic_offset, scanner->stored->size,
                  (struct format_hint){.archive = format, .trusted = trusted});
    }
}

/* `here` is the input from `position` on. It has at least TRIAL_SIZE bytes, unless the input ends. */
static void try_signatures(struct scanner *scanner, struct bytes here, uint64_t position)
{
    if (position < scanner->decoded_until)
        return;
    if (has_magic(here, bytes_of(BLANK_LINE)) && here.size > BLANK_LINE_SIZE + strlen("HTTP/")) {
        search_body(scanner, position + BLANK_LINE_SIZE,
                    (struct bytes){here.data + BLANK_LINE_SIZE, here.size - BLANK_LINE_SIZE});
        return;
    }

    bool near_start = position < TRUSTED_HEADER_LIMIT && !scanner->unwrapper->second_pass;
    const struct encoding *encoding = encoding_detect(here);
    try_archives(scanner, here, position, near_start);
    if (encoding && encoding->compresses) {
        bool trusted = near_start && encoding->magic_size > UNTRUSTED_MAGIC_SIZE;
        try_range(scanner, position, scanner->stored->size,
                  (struct format_hint){.encoding = encoding, .trusted = trusted});
    }
}

static void scan_span(struct scanner *scanner, struct span span, struct buf *data)
{
    for (uint64_t offset = span.start; !scanner->unwrapper->exhausted;) {
        offset = MAX(offset, scanner->decoded_until);
        if (offset >= span.end)
            return;

        size_t starts = MIN(span.end - offset, READ_SIZE), wanted = starts + TRIAL_SIZE;
        ssize_t size = stored_read(scanner->stored, buf_reserve(data, wanted), wanted, offset);
        if (size < 0) {
            scanner->unwrapper->unsearched = "a part of the data could not be read";
            return;
        }

        struct bytes next = {data->data, (size_t)size};
        for (size_t at = 0; (at = signature_find(next, at, starts)) < starts; at++)
            try_signatures(scanner, (struct bytes){next.data + at, next.size - at}, offset + at);
        offset += starts;
    }
}

void search_embedded(struct unwrapper *unwrapper, const struct stored *stored, uint64_t start,
                     struct survey *survey, payload_searcher *search_payload)
{
    AUTO(buf) struct buf data = {0};
    struct scanner scanner = {
        .unwrapper = unwrapper,
        .stored = stored,
        .search_payload = search_payload,
        .decoded_until = start,
    };

    for (struct span span = {0}; (span = survey_next(survey, MARK_SIGNATURE, span.end)).end;)
        scan_span(&scanner, (struct span){start + span.start, start + span.end}, &data);
}
