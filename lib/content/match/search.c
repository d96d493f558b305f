/* The steps of a search, in the order that search.h describes. Read it from search_stored() upwards. */
#include "content/match/search.h"

#include "base/file.h"
#include "base/text.h"
#include "content/match/digits.h"
#include "content/match/embedded.h"
#include "content/match/folded_scan.h"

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
#define TEXT_RUN SURVEY_TEXT_RUN
/* The run needs this many different letters, since a decoder turns random bytes into runs of a few. */
#define TEXT_LETTERS 7
/* A block is judged with this many bytes, so that text is noticed where it crosses into the next. */
#define TEXT_BLOCK_REACH (TEXT_BLOCK + 2 * TEXT_RUN)

/* A scan costs a fraction of the folded index, so it is tried this many times, on texts up to this size. */
#define FOLDED_SCAN_LIMIT 4
#define SCANNED_TEXT_LIMIT (8 * MIB)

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
    const struct stored *stored;
    struct survey *survey;
    uint64_t offset;         /* of the next block */
    struct span marked;      /* the first that the survey has marked as text and that ends after `offset` */
    bool all;                /* pass on every block */
    bool after_text;         /* the previous block held text, which may continue in this one */
    bool has_escaped_binary; /* a block had a percent-encoded NUL */
};

static bool next_block_is_marked(struct text_blocks *blocks)
{
    if (blocks->marked.end <= blocks->offset)
        blocks->marked = survey_next(blocks->survey, MARK_TEXT, blocks->offset);
    if (!blocks->marked.end)
        blocks->marked = (struct span){UINT64_MAX, UINT64_MAX};
    return blocks->marked.start < blocks->offset + TEXT_BLOCK_REACH;
}

static ssize_t pull_text(struct source *source, char *data, size_t size)
{
    struct text_blocks *blocks = CONTAINER_OF(source, struct text_blocks, source);
    while (blocks->offset < blocks->stored->size) {
        if (!blocks->all && !blocks->after_text && !next_block_is_marked(blocks)) {
            blocks->offset += TEXT_BLOCK;
            continue;
        }

        ssize_t reach = stored_read(blocks->stored, data, MIN(size, TEXT_BLOCK_REACH), blocks->offset);
        if (reach < 0)
            return -1;

        bool text = blocks->all || has_text((struct bytes){data, (size_t)reach});
        bool wanted = text || blocks->after_text;
        size_t count = MIN((size_t)reach, TEXT_BLOCK);
        blocks->after_text = text;
        blocks->offset += count;
        if (!wanted)
            continue;

        blocks->has_escaped_binary |= memmem(data, (size_t)reach, "%00", 3) != NULL;
        return (ssize_t)count;
    }
    return 0;
}

static struct text_blocks text_blocks_open(const struct unwrapper *unwrapper, const struct stored *stored,
                                           struct survey *survey)
{
    return (struct text_blocks){
        .source = {.pull = pull_text},
        .stored = stored,
        .survey = survey,
        .all = stored->size <= SMALL_INPUT && unwrapper->original->size <= SMALL_ORIGINAL,
    };
}

static void text_blocks_cleanup(struct text_blocks *blocks)
{
    source_free(&blocks->source);
}

static void unwrap_as(struct unwrapper *unwrapper, const struct stored *stored, const char *encoding)
{
    unwrap_speculatively(unwrapper, stored_reader_open(stored, 0, stored->size),
                         (struct format_hint){.encoding = encoding_named(encoding)});
}

/* Whether the folded index is needed for the text in `stored`. It is cheaper to find out than to build it. */
static bool needs_folded_index(struct unwrapper *unwrapper, const struct stored *stored,
                               struct survey *survey)
{
    struct folded *folded = unwrapper->folded;
    if (folded->index || folded->scans == FOLDED_SCAN_LIMIT || unwrapper->original->size <= SMALL_ORIGINAL)
        return true;

    AUTO(text_blocks) struct text_blocks blocks = text_blocks_open(unwrapper, stored, survey);
    AUTO(buf) struct buf kept = {0};
    AUTO(source) struct source *text = unescaping_open(&blocks.source);
    struct fold_state state = {0};

    for (struct bytes next; source_next_piece(text, &next);) {
        fold(&state, next, &kept, NULL);
        if (kept.size > SCANNED_TEXT_LIMIT)
            return true;
    }
    folded->scans++;
    return folded_scan_may_match(unwrapper->original, buf_bytes(&kept));
}

/* Searches the unescaped `text` for the folded original, and saves the text in `copy`. */
static void match_folded(struct unwrapper *unwrapper, struct source *text, struct scratch *copy)
{
    coverage found = {0};
    struct matcher matcher = {.index = folded_index(unwrapper->folded), .found = &found};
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
    struct searched_bytes searched = {
        .format = "escapes or other spacing",
        .shortest_weak = SHORTEST_UNLIKELY_MATCH,
        .may_be_garbage = unwrapper->in_garbage,
    };
    unwrapper_add_matches(unwrapper, &matcher, searched);
}

static void search_text(struct unwrapper *unwrapper, const struct stored *stored, struct survey *survey)
{
    AUTO(text_blocks) struct text_blocks blocks = text_blocks_open(unwrapper, stored, survey);
    if (!source_peek(&blocks.source, 1).size)
        return;

    AUTO(scratch) struct scratch copy = {0};
    AUTO(source) struct source *text = unescaping_open(&blocks.source);
    if (needs_folded_index(unwrapper, stored, survey))
        match_folded(unwrapper, text, &copy);
    else
        scratch_add_source(&copy, text);
    if (blocks.source.problem)
        unwrapper->unsearched = "a part of the data could not be read";
    bool had_escapes = copy.extent.size != blocks.source.offset;

    /* Escapes interrupt base64, where they replace line ends, slashes and plus signs. */
    if (had_escapes) {
        struct stored unescaped = unwrapper_read_scratch(unwrapper, &copy);
        AUTO(survey) struct survey *of_unescaped = survey_begin(&unescaped, digits_shortest_run(unwrapper));
        search_digits(unwrapper, &unescaped, of_unescaped);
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
static void search_surveyed(struct unwrapper *unwrapper, const struct stored *stored, uint64_t start,
                            struct survey *survey)
{
    /* Even when every byte has been found, an archive may show that the names are wrong. */
    if (!unwrapper->exhausted)
        search_embedded(unwrapper, stored, start, survey, search_payload);

    bool second_pass = unwrapper->second_pass;
    struct stored rest = stored_range(stored, start, stored->size);
    unwrapper->second_pass = true;
    if (!is_decided(unwrapper))
        search_digits(unwrapper, &rest, survey);
    if (!is_decided(unwrapper))
        search_text(unwrapper, &rest, survey);
    unwrapper->second_pass = second_pass;
}

static void search_inside(struct unwrapper *unwrapper, const struct stored *stored, uint64_t start)
{
    struct stored rest = stored_range(stored, start, stored->size);
    AUTO(survey) struct survey *survey = survey_begin(&rest, digits_shortest_run(unwrapper));
    search_surveyed(unwrapper, stored, start, survey);
}

/* Some parts of a scratch file, joined. */
struct search_selection {
    VEC(struct stored_extent) extents;
    VEC(uint64_t) starts;
    uint64_t size;
};

static void selection_cleanup(struct search_selection *selection)
{
    free(selection->extents.at);
    free(selection->starts.at);
}

static void select_span(struct search_selection *selection, uint64_t start, uint64_t end)
{
    if (start == end)
        return;
    vec_push(&selection->extents, (struct stored_extent){.offset = start, .size = end - start});
    vec_push(&selection->starts, selection->size);
    selection->size += end - start;
}

static void search_selection(struct unwrapper *unwrapper, int fd, const struct search_selection *selection)
{
    struct stored stored = {
        .fd = fd,
        .extents = selection->extents.at,
        .starts = selection->starts.at,
        .count = selection->extents.count,
        .size = selection->size,
    };
    if (stored.size)
        search_inside(unwrapper, &stored, 0);
}

/* Searches one round of collected bytes. Those that may be the output of a wrong guess are kept apart. */
static void search_round(struct unwrapper *unwrapper, const struct stored *collected)
{
    AUTO(selection) struct search_selection sound = {0};
    AUTO(selection) struct search_selection garbage = {0};
    uint64_t end = 0;

    coverage_total(&unwrapper->collected_garbage);
    vec_each(span, &unwrapper->collected_garbage) {
        select_span(&sound, end, MIN(span->start, collected->size));
        end = MIN(span->end, collected->size);
        select_span(&garbage, MIN(span->start, end), end);
    }
    select_span(&sound, end, collected->size);
    unwrapper->collected_garbage.count = 0;

    search_selection(unwrapper, collected->fd, &sound);
    unwrapper->in_garbage = true;
    search_selection(unwrapper, collected->fd, &garbage);
    unwrapper->in_garbage = false;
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
            search_round(unwrapper, &stored);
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

bool stored_is_compressed(const struct stored *stored)
{
    char data[DETECTION_SIZE];
    ssize_t size = stored_read(stored, data, sizeof(data), 0);
    struct bytes head = {data, (size_t)MAX(size, 0)};
    const struct archive_format *archive = archive_detect(head);
    const struct encoding *encoding = encoding_detect(head);
    return archive ? archive->compresses : encoding && encoding->compresses;
}

bool search_whole_files(struct unwrapper *unwrapper, const struct stored *stored)
{
    if (!stored_is_compressed(stored))
        return false;

    uint64_t consumed = unwrap_whole(unwrapper, stored).consumed;
    unwrapper->explained += consumed;
    return consumed >= stored->size;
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

static void search_outermost(struct unwrapper *unwrapper, const struct stored *stored)
{
    /* Other cores make the survey while this one unwraps. It is of use only if no decoder takes any bytes. */
    AUTO(survey) struct survey *survey = survey_begin(stored, digits_shortest_run(unwrapper));
    uint64_t whole_hits = unwrapper->whole_hits;
    struct unwrap_result result = unwrap_whole(unwrapper, stored);
    unwrapper->explained += result.consumed;

    if (result.consumed)
        search_inside(unwrapper, stored, result.consumed);
    else if (unwrapper->whole_hits == whole_hits)
        search_surveyed(unwrapper, stored, 0, survey);
}

uint64_t search_stored(struct unwrapper *unwrapper, const struct stored *stored)
{
    AUTO(scratch) struct scratch collected = {0};
    uint64_t hits = unwrapper->hits, whole_hits = unwrapper->whole_hits;
    unwrapper->collected = &collected;
    unwrapper->collected_garbage.count = 0;
    search_outermost(unwrapper, stored);
    search_collected(unwrapper, &collected);
    unwrapper->collected = NULL;

    /* XOR is tried only if nothing else found anything. */
    if (unwrapper->hits > hits || unwrapper->whole_hits > whole_hits || unwrapper->exhausted)
        return 0;

    AUTO(stored_reader) struct stored_reader start = stored_reader_open(stored, 0, stored->size);
    struct bytes head = source_peek(&start.source, KEY_SAMPLE + KEY_HEADER_LIMIT);
    return search_xored_original(unwrapper, stored, head) ?: search_xored_encodings(unwrapper, stored, head);
}
