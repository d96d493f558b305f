/* The steps of a search, in the order that search.h describes. Read it from search_stored() upwards. */
#include "content/match/search.h"

#include "base/file.h"
#include "base/text.h"
#include "content/match/digits.h"
#include "content/match/embedded.h"

/* The longest XOR key that is found, and how many bytes are compared in order to find it. */
#define KEY_LIMIT 4096
#define KEY_SAMPLE (4 * KEY_LIMIT)
/* The XORed bytes may follow a header of up to this size. */
#define KEY_HEADER_LIMIT 64
/* A period counts if it occurs this many times, and holds for this many bytes after its first occurrence. */
#define PERIOD_MIN_REPEATS 3
#define PERIOD_MIN_BYTES 16
/* The longest key that is derived from the usual first bytes of a compressed format. */
#define PREFIX_KEY_LIMIT 32

/* Up to these sizes, all of the input is folded. Beyond them, only the blocks that hold some text are. */
#define SMALL_INPUT MIB
#define SMALL_ORIGINAL (16 * MIB)
#define TEXT_BLOCK (16 * KIB)
/* Text is a run of this many printable bytes. Random bytes have one at about one offset in 10^12. */
#define TEXT_RUN 32
/* The run needs this many different letters, since a decoder turns random bytes into runs of a few. */
#define TEXT_LETTERS 7

/* How deeply chunked bodies and WebSocket streams may nest. */
#define FRAMING_DEPTH_LIMIT 3

static payload_searcher search_payload;

/* Returns the shortest period with which `bytes` repeats, or 0. */
static size_t period_of(const char *bytes, size_t size)
{
    for (size_t period = 1; period <= KEY_LIMIT; period++) {
        if (size < PERIOD_MIN_REPEATS * period || size < period + PERIOD_MIN_BYTES)
            break;
        if (memcmp(bytes, bytes + period, size - period) == 0)
            return period;
    }
    return 0;
}

/*
 * Looks for the original XORed with a repeating key. If the input is that, XORing it with the original gives
 * the key over and over. Returns the length of the key, or 0.
 */
static uint64_t search_xored_original(struct unwrapper *unwrapper, const struct stored *stored,
                                      struct bytes head)
{
    char plain[KEY_SAMPLE], key[KEY_SAMPLE];
    ssize_t known = fd_read_at(unwrapper->original->fd, plain, sizeof(plain), 0);
    for (size_t skip = 0; known > 0 && skip <= KEY_HEADER_LIMIT && skip < head.size; skip++) {
        size_t size = MIN((size_t)known, head.size - skip);
        for (size_t i = 0; i < size; i++)
            key[i] = (char)(plain[i] ^ head.data[skip + i]);

        struct stored_reader reader = stored_reader_open(stored, skip, stored->size);
        uint64_t hits = unwrapper->hits;
        reader.key = (struct bytes){key, period_of(key, size)};
        if (reader.key.size)
            unwrap_speculatively(unwrapper, reader, (struct format_hint){0});
        if (unwrapper->hits > hits)
            return reader.key.size;
    }
    return 0;
}

/*
 * Looks for the original compressed and then XORed. The usual first bytes of each format are known plaintext,
 * which gives a short key away. Returns the length of the key, or 0.
 */
static uint64_t search_xored_encodings(struct unwrapper *unwrapper, const struct stored *stored,
                                       struct bytes head)
{
    for (const struct encoding *encoding = encodings; encoding->name; encoding++) {
        char key[PREFIX_KEY_LIMIT];
        if (!encoding->step)
            continue;

        for (size_t size = 1; size <= MIN(MIN(encoding->prefix.size, head.size), sizeof(key)); size++) {
            struct stored_reader reader = stored_reader_open(stored, 0, stored->size);
            uint64_t hits = unwrapper->hits;

            key[size - 1] = (char)(head.data[size - 1] ^ encoding->prefix.data[size - 1]);
            reader.key = (struct bytes){key, size};
            unwrap_speculatively(unwrapper, reader, (struct format_hint){.encoding = encoding});
            if (unwrapper->hits > hits)
                return size;
        }
    }
    return 0;
}

/* Counts the different bytes among the TEXT_RUN bytes at `run`. */
static size_t count_letters(const char *run)
{
    size_t count = 0;
    for (size_t i = 0; i < TEXT_RUN; i++)
        count += !memchr(run, run[i], i);
    return count;
}

static bool has_text(struct bytes data)
{
    /* Only every eighth start is tried, which finds any run that is 7 bytes longer. */
    for (size_t start = 0; start + TEXT_RUN <= data.size; start += TEXT_RUN / 4) {
        size_t at = start;
        uint32_t character;
        for (size_t length; at < start + TEXT_RUN; at += length) {
            length = utf8_decode(data.data + at, data.size - at, &character);
            if (!length || (character < ' ' && character != '\n' && character != '\r' && character != '\t'))
                break;
        }
        if (at >= start + TEXT_RUN && count_letters(data.data + start) >= TEXT_LETTERS)
            return true;
    }
    return false;
}

/* A source that passes on only those blocks of stored bytes that are worth folding. */
struct text_blocks {
    struct source source;
    struct stored_reader reader;
    bool all;                /* pass on every block */
    bool after_text;         /* the previous block held text, which may continue in this one */
    bool has_escaped_binary; /* a block had a percent-encoded NUL */
};

static ssize_t pull_text(struct source *source, char *data, size_t size)
{
    struct text_blocks *blocks = CONTAINER_OF(source, struct text_blocks, source);
    for (struct bytes next; (next = source_peek(&blocks->reader.source, TEXT_BLOCK + 2 * TEXT_RUN)).size;) {
        next.size = MIN(next.size, TEXT_BLOCK + 2 * TEXT_RUN);
        bool text = blocks->all || has_text(next);
        bool wanted = text || blocks->after_text;
        size_t count = MIN(next.size, MIN(size, TEXT_BLOCK));

        blocks->after_text = text;
        source_skip(&blocks->reader.source, count);
        if (!wanted)
            continue;

        blocks->has_escaped_binary |= memmem(next.data, next.size, "%00", 3) != NULL;
        memcpy(data, next.data, count);
        return (ssize_t)count;
    }
    return 0;
}

static void text_blocks_cleanup(struct text_blocks *blocks)
{
    source_free(&blocks->source);
    stored_reader_cleanup(&blocks->reader);
}

static void unwrap_as(struct unwrapper *unwrapper, const struct stored *stored, const char *encoding)
{
    unwrap_speculatively(unwrapper, stored_reader_open(stored, 0, stored->size),
                         (struct format_hint){.encoding = encoding_named(encoding)});
}

/* Searches the unescaped `text` for the folded original, and saves the text in `copy`. */
static void match_folded(struct unwrapper *unwrapper, struct source *text, struct scratch *copy)
{
    struct matcher matcher = {.index = folded_index(unwrapper->folded), .found = &unwrapper->found_folded};
    AUTO(buf) struct buf kept = {0};
    struct fold_state state = {0};

    for (struct bytes next; (next = source_peek(text, 1)).size; source_skip(text, next.size)) {
        kept.size = 0;
        fold(&state, next, &kept, NULL);
        matcher_add(&matcher, buf_bytes(&kept));
        scratch_add(copy, next);
    }
    matcher_finish(&matcher);

    /* Folding makes a chance match of a short needle more likely still. */
    unwrapper_add_matches(unwrapper, &matcher, "escapes or other spacing", SHORTEST_UNLIKELY_MATCH);
}

static void search_text(struct unwrapper *unwrapper, const struct stored *stored)
{
    AUTO(text_blocks) struct text_blocks blocks = {
        .source = {.pull = pull_text},
        .reader = stored_reader_open(stored, 0, stored->size),
        .all = stored->size <= SMALL_INPUT && unwrapper->original->size <= SMALL_ORIGINAL,
    };
    if (!source_peek(&blocks.source, 1).size)
        return;

    AUTO(unescaping) struct unescaping unescaping = {0};
    AUTO(scratch) struct scratch copy = {0};
    match_folded(unwrapper, unescaping_open(&unescaping, &blocks.source), &copy);
    bool had_escapes = copy.extent.size != blocks.source.offset;

    /* Escapes interrupt base64, where they replace line ends, slashes and plus signs. */
    if (had_escapes) {
        struct stored unescaped = unwrapper_read_scratch(unwrapper, &copy);
        search_digits(unwrapper, &unescaped);
    }
    if (blocks.has_escaped_binary)
        unwrap_as(unwrapper, stored, "url");

    /* Folding loses bytes. Only undoing exactly the right escapes can show that all of them are there. */
    if (had_escapes && unwrapper->wants_all && unwrapper->hits) {
        struct scratch *collected = TAKE(unwrapper->collected);
        unwrap_as(unwrapper, stored, "json");
        unwrap_as(unwrapper, stored, "url");
        unwrap_as(unwrapper, stored, "xml");
        unwrapper->collected = collected;
    }
}

/* Whether searching on could not change any verdict. */
static bool is_decided(struct unwrapper *unwrapper)
{
    const struct original *original = unwrapper->original;
    if (unwrapper->exhausted || !original->size)
        return true;
    if (!unwrapper->hits)
        return false;
    return !unwrapper->wants_all || unwrapper->whole.entries.count == original->files.count ||
           coverage_total(&unwrapper->found) == original->size;
}

/* Searches the bytes from `start` on for embedded streams, for runs of digits, and as text. */
static void search_inside(struct unwrapper *unwrapper, const struct stored *stored, uint64_t start)
{
    /* Even when every byte has been found, an archive may show that the names are wrong. */
    if (start < stored->size && !unwrapper->exhausted)
        search_embedded(unwrapper, stored, start, search_payload);

    bool second_pass = unwrapper->second_pass;
    struct stored rest = stored_range(stored, start, stored->size);
    unwrapper->second_pass = true;
    if (!is_decided(unwrapper))
        search_digits(unwrapper, &rest);
    if (!is_decided(unwrapper))
        search_text(unwrapper, &rest);
    unwrapper->second_pass = second_pass;
}

/* Searches what has been collected, then what that decodes to, and so on. */
static void search_collected(struct unwrapper *unwrapper, struct scratch *collected)
{
    unwrapper->second_pass = true;
    for (int round = 1; collected->extent.size && !unwrapper->exhausted; round++) {
        AUTO(scratch) struct scratch current = *collected;
        *collected = (struct scratch){0};
        if (is_decided(unwrapper) && (unwrapper->member_hits || unwrapper->whole_hits))
            break;

        struct stored stored = unwrapper_read_scratch(unwrapper, &current);
        if (round <= DEPTH_LIMIT)
            search_inside(unwrapper, &stored, 0);
        else
            unwrapper->exhausted = !unwrapper->hits;
    }
    unwrapper->second_pass = false;
}

static struct unwrap_result unwrap_whole(struct unwrapper *unwrapper, const struct stored *stored)
{
    AUTO(stored_reader) struct stored_reader whole = stored_reader_open(stored, 0, stored->size);
    struct unwrap_result result = unwrap(unwrapper, &whole);
    if (whole.source.problem)
        replace_string(&unwrapper->unsupported, xstrdup(whole.source.problem));
    return result;
}

void unwrap_stored(struct unwrapper *unwrapper, const struct stored *stored)
{
    unwrap_whole(unwrapper, stored);

    /*
     * The caller only needs to know whether the largest leaf is complete, so every failure counts as damage.
     */
    if (unwrapper->unsupported || unwrapper->encrypted_members)
        replace_string(&unwrapper->broken, xstrdup(unwrapper->unsupported ?: "it is encrypted"));
}

static void search_payload(struct unwrapper *unwrapper, const struct stored *stored)
{
    if (unwrapper->framing_depth == FRAMING_DEPTH_LIMIT) {
        unwrapper->exhausted = true;
        return;
    }

    uint64_t hits = unwrapper->hits, whole_hits = unwrapper->whole_hits;
    struct unwrap_result result = unwrap_body(unwrapper, stored);
    if (unwrapper->hits == hits)
        unwrapper->explained += result.consumed;

    unwrapper->framing_depth++;
    if (result.consumed || unwrapper->whole_hits == whole_hits)
        search_inside(unwrapper, stored, result.consumed);
    unwrapper->framing_depth--;
}

uint64_t search_stored(struct unwrapper *unwrapper, const struct stored *stored)
{
    AUTO(scratch) struct scratch collected = {0};
    uint64_t hits = unwrapper->hits, whole_hits = unwrapper->whole_hits;
    unwrapper->collected = &collected;
    struct unwrap_result result = unwrap_whole(unwrapper, stored);
    unwrapper->explained += result.consumed;

    if (result.consumed || unwrapper->whole_hits == whole_hits)
        search_inside(unwrapper, stored, result.consumed);
    search_collected(unwrapper, &collected);
    unwrapper->collected = NULL;

    /* XOR is tried only if nothing else found anything. */
    if (unwrapper->hits > hits || unwrapper->whole_hits > whole_hits || unwrapper->exhausted)
        return 0;

    AUTO(stored_reader) struct stored_reader start = stored_reader_open(stored, 0, stored->size);
    struct bytes head = source_peek(&start.source, KEY_SAMPLE + KEY_HEADER_LIMIT);
    return search_xored_original(unwrapper, stored, head) ?: search_xored_encodings(unwrapper, stored, head);
}
