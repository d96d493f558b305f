#include "content/match/search.h"

#include "base/file.h"
#include "base/text.h"
#include "content/match/embedded.h"

#define KEY_LIMIT 4096
#define KEY_SAMPLE (4 * KEY_LIMIT)
#define KEY_HEADER_LIMIT 64
/* Up to these sizes everything is folded. Past them, only the blocks that have some text. */
#define SMALL_INPUT MIB
#define SMALL_ORIGINAL (16 * MIB)
#define TEXT_BLOCK (16 * KIB)
/* Random bytes have a run of text as long as this once in a million million. */
#define TEXT_RUN 32
/* What a decoder makes of random bytes has such runs, but of a few letters over and over. */
#define TEXT_LETTERS 7
#define CARRIER_LIMIT 3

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
        if (reading.key.size)
            peel_guess(peeling, reading, (struct forced){0}, false);
        if (peeling->hits > hits)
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
        if (!encoding->step)
            continue;
        for (size_t size = 1; size <= MIN(MIN(encoding->opening.size, head.size), sizeof(key)); size++) {
            struct reading reading = read_range(stored, 0, stored->size);
            uint64_t hits = peeling->hits;
            key[size - 1] = (char)(head.data[size - 1] ^ encoding->opening.data[size - 1]);
            reading.key = (struct bytes){key, size};
            peel_guess(peeling, reading, (struct forced){.encoding = encoding}, false);
            if (peeling->hits > hits)
                return size;
        }
    }
    return 0;
}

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

/* Passes on the blocks of stored bytes that are worth folding. */
struct text_blocks {
    struct source source;
    struct reading reading;
    bool all, after_text;
    bool has_escaped_binary;
};

static ssize_t pull_text(struct source *source, char *data, size_t size)
{
    struct text_blocks *blocks = CONTAINER_OF(source, struct text_blocks, source);
    for (struct bytes next; (next = source_peek(&blocks->reading.source, TEXT_BLOCK + 2 * TEXT_RUN)).size;) {
        next.size = MIN(next.size, TEXT_BLOCK + 2 * TEXT_RUN);
        bool text = blocks->all || has_text(next), wanted = text || blocks->after_text;
        size_t count = MIN(next.size, MIN(size, TEXT_BLOCK));
        blocks->after_text = text;
        source_skip(&blocks->reading.source, count);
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
    reading_cleanup(&blocks->reading);
}

static void peel_as(struct peeling *peeling, const struct stored *stored, const char *encoding)
{
    peel_guess(peeling, read_range(stored, 0, stored->size),
               (struct forced){.encoding = encoding_named(encoding)}, false);
}

static void match_folded(struct peeling *peeling, struct source *text, struct scratch *copy)
{
    struct matcher matcher = {.index = folded_index(peeling->folded), .found = &peeling->found_folded};
    AUTO(buf) struct buf kept = {0};
    struct folder folder = {0};
    for (struct bytes next; (next = source_peek(text, 1)).size; source_skip(text, next.size)) {
        kept.size = 0;
        fold(&folder, next, &kept, NULL);
        matcher_add(&matcher, buf_bytes(&kept));
        scratch_add(copy, next);
    }
    matcher_finish(&matcher);

    /* A weak needle says even less when it is folded, so only the unlikely ones are kept. */
    peeling_note_matches(peeling, &matcher, "escapes or other spacing", true);
}

static void search_text(struct peeling *peeling, const struct stored *stored)
{
    AUTO(text_blocks) struct text_blocks blocks = {
        .source = {.pull = pull_text},
        .reading = read_range(stored, 0, stored->size),
        .all = stored->size <= SMALL_INPUT && peeling->original->size <= SMALL_ORIGINAL,
    };
    if (!source_peek(&blocks.source, 1).size)
        return;

    AUTO(unescaping) struct unescaping unescaping = {0};
    AUTO(scratch) struct scratch copy = {0};
    match_folded(peeling, unescaping_open(&unescaping, &blocks.source), &copy);
    bool had_escapes = copy.extent.size != blocks.source.offset;

    /* Escapes break up base64, whose line ends, slashes and plus signs they replace. */
    if (had_escapes) {
        struct stored unescaped = take_scratch(peeling, &copy);
        search_digits(peeling, &unescaped);
    }
    if (blocks.has_escaped_binary)
        peel_as(peeling, stored, "url");

    /* Folding loses bytes. Only undoing exactly the right escapes can show that all of them are there. */
    if (had_escapes && peeling->wants_all && peeling->hits) {
        struct scratch *collected = TAKE(peeling->collected);
        peel_as(peeling, stored, "json");
        peel_as(peeling, stored, "url");
        peel_as(peeling, stored, "xml");
        peeling->collected = collected;
    }
}

/* Whether searching on could not change any verdict. */
static bool is_settled(struct peeling *peeling)
{
    const struct original *original = peeling->original;
    if (peeling->exhausted || !original->size)
        return true;
    if (!peeling->hits)
        return false;
    return !peeling->wants_all || peeling->whole.entries.count == original->files.count ||
           coverage_total(&peeling->found) == original->size;
}

static void search_inside(struct peeling *peeling, const struct stored *stored, uint64_t start)
{
    /* Even when every byte has been found, an archive may show that the names are wrong. */
    if (start < stored->size && !peeling->exhausted)
        search_marks(peeling, stored, start);

    bool repeating = peeling->repeating;
    struct stored rest = stored_range(stored, start, stored->size);
    peeling->repeating = true;
    if (!is_settled(peeling))
        search_digits(peeling, &rest);
    if (!is_settled(peeling))
        search_text(peeling, &rest);
    peeling->repeating = repeating;
}

/* Searches what has been collected, then what that decodes to, and so on. */
static void search_collected(struct peeling *peeling, struct scratch *collected)
{
    peeling->repeating = true;
    for (int round = 1; collected->extent.size && !peeling->exhausted; round++) {
        AUTO(scratch) struct scratch current = *collected;
        *collected = (struct scratch){0};
        if (is_settled(peeling) && (peeling->member_hits || peeling->whole_hits))
            break;

        struct stored stored = take_scratch(peeling, &current);
        if (round <= DEPTH_LIMIT)
            search_inside(peeling, &stored, 0);
        else
            peeling->exhausted = !peeling->hits;
    }
    peeling->repeating = false;
}

static struct peeled peel_whole(struct peeling *peeling, const struct stored *stored)
{
    AUTO(reading) struct reading whole = read_range(stored, 0, stored->size);
    struct peeled peeled = peel(peeling, &whole, (struct forced){0});
    if (whole.source.problem)
        replace_string(&peeling->unsupported, xstrdup(whole.source.problem));
    return peeled;
}

void peel_stored(struct peeling *peeling, const struct stored *stored)
{
    peel_whole(peeling, stored);
    /* Without an original, all that matters is whether the largest core is all there. */
    if (peeling->unsupported || peeling->encrypted_members)
        replace_string(&peeling->broken, xstrdup(peeling->unsupported ?: "it is encrypted"));
}

void search_carried(struct peeling *peeling, const struct stored *stored)
{
    if (peeling->open_carriers == CARRIER_LIMIT) {
        peeling->exhausted = true;
        return;
    }

    uint64_t hits = peeling->hits, whole_hits = peeling->whole_hits;
    struct peeled peeled = peel_body(peeling, stored);
    if (peeling->hits == hits)
        peeling->explained += peeled.consumed;

    peeling->open_carriers++;
    if (peeled.consumed || peeling->whole_hits == whole_hits)
        search_inside(peeling, stored, peeled.consumed);
    peeling->open_carriers--;
}

uint64_t search_stored(struct peeling *peeling, const struct stored *stored)
{
    AUTO(scratch) struct scratch collected = {0};
    uint64_t hits = peeling->hits, whole_hits = peeling->whole_hits;
    peeling->collected = &collected;
    struct peeled peeled = peel_whole(peeling, stored);
    peeling->explained += peeled.consumed;

    if (peeled.consumed || peeling->whole_hits == whole_hits)
        search_inside(peeling, stored, peeled.consumed);
    search_collected(peeling, &collected);
    peeling->collected = NULL;
    if (peeling->hits > hits || peeling->whole_hits > whole_hits || peeling->exhausted)
        return 0;

    AUTO(reading) struct reading start = read_range(stored, 0, stored->size);
    struct bytes head = source_peek(&start.source, KEY_SAMPLE + KEY_HEADER_LIMIT);
    return search_keyed_original(peeling, stored, head) ?: search_keyed_encodings(peeling, stored, head);
}
