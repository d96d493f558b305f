#include "content/search.h"

#include <ctype.h>

#include "base/error.h"
#include "base/file.h"

#define KEY_LIMIT 4096
#define KEY_SAMPLE (4 * KEY_LIMIT)
#define KEY_HEADER_LIMIT 64
#define ATTEMPT_LIMIT 200000
#define BASE64_RUN 24
/* A wrong guess fails within a few bytes, so reading starts small. */
#define FIRST_READ KIB

struct reading {
    struct source source;
    const struct stored *stored;
    size_t extent;
    uint64_t inside, left, done;
    struct bytes key;
};

static ssize_t pull_stored(struct source *source, char *data, size_t size)
{
    struct reading *reading = CONTAINER_OF(source, struct reading, source);
    const struct extent *extents = reading->stored->extents;
    if (!reading->left)
        return 0;
    for (; reading->inside >= extents[reading->extent].size; reading->extent++)
        reading->inside -= extents[reading->extent].size;
    size = MIN(MIN(size, FIRST_READ + reading->done),
               MIN(reading->left, extents[reading->extent].size - reading->inside));
    if (fd_read_at(reading->stored->fd, data, size,
                   (off_t)(extents[reading->extent].offset + reading->inside)) != (ssize_t)size)
        return fail("it could not be read");
    for (size_t i = 0; reading->key.size && i < size; i++)
        data[i] ^= reading->key.data[(reading->done + i) % reading->key.size];
    reading->inside += size;
    reading->done += size;
    reading->left -= size;
    return (ssize_t)size;
}

static struct reading read_range(const struct stored *stored, uint64_t start, uint64_t end)
{
    return (struct reading){{pull_stored}, stored, .inside = start, .left = end - start};
}

static void reading_cleanup(struct reading *reading)
{
    source_free(&reading->source);
}

/* A guess adds what it finds of the original, but does not describe the bytes. Returns how many it decoded.
 */
static uint64_t guess(struct peeling *peeling, struct reading reading, const struct encoding *encoding)
{
    struct core largest = peeling->largest;
    char *broken = TAKE(peeling->broken);
    peel(peeling, &reading.source, encoding);
    uint64_t used = peeling->broken ? 0 : reading.source.offset;
    peeling->largest = largest;
    replace_string(&peeling->broken, broken);
    reading_cleanup(&reading);
    return used;
}

/* The shortest period of `bytes` that shows at least three times, or 0. */
static size_t period_of(const char *bytes, size_t size)
{
    for (size_t period = 1; period <= KEY_LIMIT && size >= 3 * period && size >= 16 + period; period++)
        if (memcmp(bytes, bytes + period, size - period) == 0)
            return period;
    return 0;
}

/* Under a repeating key, the bytes XOR the original's are the key, over and over. */
static uint64_t search_keyed_original(struct peeling *peeling, const struct stored *stored, struct bytes head)
{
    char plain[KEY_SAMPLE], key[KEY_SAMPLE];
    ssize_t known = fd_read_at(peeling->original->fd, plain, sizeof(plain), 0);
    for (size_t skip = 0; known > 0 && skip <= KEY_HEADER_LIMIT && skip < head.size; skip++) {
        size_t size = MIN((size_t)known, head.size - skip);
        for (size_t i = 0; i < size; i++)
            key[i] = (char)(plain[i] ^ head.data[skip + i]);
        struct reading reading = read_range(stored, skip, stored->size);
        uint64_t hits = peeling->hits;
        reading.key = (struct bytes){key, period_of(key, size)};
        if (reading.key.size && (guess(peeling, reading, NULL), peeling->hits > hits))
            return reading.key.size;
    }
    return 0;
}

/* Compressed first, the bytes look random under any key; but a format's opening gives a short key away. */
static uint64_t search_keyed_encodings(struct peeling *peeling, const struct stored *stored,
                                       struct bytes head)
{
    for (const struct encoding *encoding = encodings; encoding->name; encoding++) {
        char key[32];
        for (size_t size = 1; size <= MIN(MIN(encoding->opening.size, head.size), sizeof(key)); size++) {
            struct reading reading = read_range(stored, 0, stored->size);
            uint64_t hits = peeling->hits;
            key[size - 1] = (char)(head.data[size - 1] ^ encoding->opening.data[size - 1]);
            reading.key = (struct bytes){key, size};
            guess(peeling, reading, encoding);
            if (peeling->hits > hits)
                return size;
        }
    }
    return 0;
}

struct scanner {
    struct peeling *peeling;
    const struct stored *stored;
    uint64_t attempts, decoded_until;
    uint64_t run_start, digits;
};

static void attempt(struct scanner *scanner, uint64_t start, uint64_t end, const struct encoding *encoding)
{
    scanner->peeling->exhausted |= ++scanner->attempts > ATTEMPT_LIMIT;
    if (scanner->peeling->exhausted)
        return;
    uint64_t used = guess(scanner->peeling, read_range(scanner->stored, start, end), encoding);
    if (encoding && encoding->compresses)
        scanner->decoded_until = MAX(scanner->decoded_until, start + used);
}

/* Digits just before the real ones shift them, so each alignment is tried. */
static void end_run(struct scanner *scanner, uint64_t end)
{
    if (scanner->digits >=
        MIN(MAX(index_piece(scanner->peeling->index) * 4 / 3, BASE64_RUN / 2), 64 * 4 / 3)) {
        for (uint64_t shift = 0; shift < 4; shift++)
            attempt(scanner, scanner->run_start + shift, end, encoding_named("base64"));
        for (uint64_t shift = 0; shift < 2; shift++)
            attempt(scanner, scanner->run_start + shift, end, encoding_named("hex"));
    }
    scanner->digits = 0;
}

/* Chunk sizes cut through whatever the body holds, so it is joined in scratch space and searched as a whole.
 */
static void search_chunked(struct scanner *scanner, uint64_t start)
{
    CLEANUP(reading) struct reading reading = read_range(scanner->stored, start, scanner->stored->size);
    CLEANUP(source) struct source *body = decoder_open(encoding_named("chunked"), &reading.source);
    CLEANUP(fd) int fd = source_peek(body, 1).size ? file_large_scratch() : -1;
    for (struct bytes next; !scanner->peeling->exhausted && (next = source_peek(body, 1)).size;
         source_skip(body, next.size))
        scanner->peeling->exhausted = fd_write(fd, next.data, next.size) < 0;
    scanner->peeling->exhausted |= ++scanner->attempts > ATTEMPT_LIMIT;
    struct core largest = scanner->peeling->largest;
    if (body->offset && !scanner->peeling->exhausted)
        search_stored(scanner->peeling,
                      &(struct stored){fd, &(struct extent){0, body->offset}, 1, body->offset, true});
    scanner->peeling->largest = largest;
}

/* `here` has at least a few bytes, unless the data ends. */
static void try_marks(struct scanner *scanner, struct bytes here, uint64_t position)
{
    uint64_t end = scanner->stored->size;
    if (here.size > 4 &&
        memcmp(here.data, "\r\n\r\n", 4) == 0) { /* an HTTP body, which may have no mark of its own */
        const struct encoding *body = encoding_detect((struct bytes){here.data + 4, MIN(here.size - 4, 16)});
        if (body && !body->magic_size)
            attempt(scanner, position + 4, end, body);
        else if (isxdigit((uint8_t)here.data[4]) && !scanner->stored->joined)
            search_chunked(scanner, position + 4);
    } else if (position && here.size > 4 && memcmp(here.data, "PK\3\4", 4) == 0 &&
               position >= scanner->decoded_until) {
        attempt(scanner, position, end, NULL);
        scanner->decoded_until = position + MIB; /* each member has the same mark */
    }
    for (const struct encoding *encoding = encodings;
         position && position >= scanner->decoded_until && encoding->magic_size; encoding++)
        if (here.size > encoding->magic_size && *here.data == *encoding->opening.data &&
            memcmp(here.data, encoding->opening.data, encoding->magic_size) == 0)
            attempt(scanner, position, end, encoding);
}

/* Protocols put headers before what they carry, and JSON carries bytes as base64. */
static void search_embedded(struct peeling *peeling, const struct stored *stored)
{
    enum {
        DIGIT = 1,
        BREAK = 2,
        MARK = 4,
        LOOKAHEAD = 32
    };
    CLEANUP(reading) struct reading reading = read_range(stored, 0, stored->size);
    struct scanner scanner = {peeling, stored};
    uint8_t classes[256], seconds[256] = {['\r'] = '\n', ['P'] = 'K'};
    for (const struct encoding *encoding = encodings; encoding->magic_size; encoding++)
        seconds[(uint8_t)encoding->opening.data[0]] = (uint8_t)encoding->opening.data[1];
    for (int c = 0; c < 256; c++)
        classes[c] = (base64_value((char)c) >= 0 ? DIGIT
                      : c == '\n' || c == '\r'   ? BREAK
                                                 : 0) |
                     (seconds[c] || c == 0x5d ? MARK : 0);
    for (struct bytes next;
         !peeling->exhausted && (next = source_peek(&reading.source, 2 * LOOKAHEAD)).size;) {
        size_t size = next.size >= 2 * LOOKAHEAD ? next.size - LOOKAHEAD : next.size;
        for (size_t i = 0; i < size; i++) {
            uint8_t byte = (uint8_t)next.data[i], class = classes[byte];
            if (class & MARK && i + 1 < next.size && (uint8_t)next.data[i + 1] == seconds[byte])
                try_marks(&scanner, (struct bytes){next.data + i, next.size - i}, reading.source.offset + i);
            if (scanner.digits >= BASE64_RUN / 2 && !(class & (DIGIT | BREAK)))
                end_run(&scanner, reading.source.offset + i);
            /* Without branches, which random data would mispredict at every other byte. */
            scanner.run_start = scanner.digits ? scanner.run_start : reading.source.offset + i;
            scanner.digits = (scanner.digits + (class & DIGIT)) & -(uint64_t)((class & (DIGIT | BREAK)) != 0);
        }
        source_skip(&reading.source, size);
    }
    end_run(&scanner, stored->size);
}

void peel_stored(struct peeling *peeling, const struct stored *stored)
{
    CLEANUP(reading) struct reading whole = read_range(stored, 0, stored->size);
    peel(peeling, &whole.source, NULL);
    if (whole.source.problem)
        replace_string(&peeling->broken, xstrdup(whole.source.problem));
}

uint64_t search_stored(struct peeling *peeling, const struct stored *stored)
{
    CLEANUP(reading) struct reading start = read_range(stored, 0, stored->size);
    uint64_t hits = peeling->hits;
    peel_stored(peeling, stored);
    if (coverage_total(&peeling->found) < peeling->original->size)
        search_embedded(peeling, stored);
    if (peeling->hits == hits)
        guess(peeling, read_range(stored, 0, stored->size), encoding_named("deflate"));
    struct bytes head = source_peek(&start.source, KEY_SAMPLE + KEY_HEADER_LIMIT);
    return peeling->hits > hits ? 0 : search_keyed_original(peeling, stored, head) ?: search_keyed_encodings(peeling, stored, head);
}
