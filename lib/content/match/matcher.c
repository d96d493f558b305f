/*
 * Substring search for all pieces of a large original at once.
 *
 * The index holds the hash of an anchor, which is ANCHOR bytes of the original, at every `stride` bytes. Any
 * piece therefore contains a whole anchor. scan() hashes the input at every offset and asks a Bloom filter,
 * which rejects most offsets with one memory access. That access is most of the time of a search.
 *
 * Where the filter passes, try_anchor() compares the input with the original in both directions, so no result
 * rests on a hash. follow() then extends the match for as long as the bytes are equal. A protocol may insert
 * framing such as chunk headers, so for FRAMING_LIMIT bytes after a match, resumes() checks whether the
 * original goes on where it left off.
 *
 * Files that are shorter than a piece have no anchor, and are left to needles.c.
 */
#include "content/match/matcher.h"

#define PIECE 64
#define ANCHOR (PIECE / 2)
/* This many anchors make an index of 80 MB. An original of over 256 MB gets a longer stride. */
#define ANCHOR_LIMIT (8 * MIB)
/* How many occurrences of the same anchor are indexed. */
#define COPY_LIMIT 4
#define MIN_SLOTS 4096
/* Many formats pad with a pattern of up to PADDING_PERIOD bytes, so a match of such bytes has to be long. */
#define PADDING_PERIOD 4
#define PADDING_PIECE 512
/* A match resumes if its next RESUME_SIZE bytes occur within FRAMING_LIMIT bytes of the input. */
#define FRAMING_LIMIT 1024
#define RESUME_SIZE 16
/* Pieces that overlap by more than this are one stretch that the original has twice. */
#define CHANCE_OVERLAP 24
/* Folding shortens a piece, so anchors are closer. This finds a piece that keeps 39 of its 64 bytes. */
#define FOLDED_STRIDE 8
/* How much white space before and after a folded match counts as part of it. */
#define EDGE_GAP_LIMIT 2
/* A coverage with fewer spans than this grows without being merged. */
#define MERGE_THRESHOLD 1024

/* The low bits of a hash are its tag, the next three choose a filter bit, and the slot comes after those. */
#define TAG_BITS 8
#define SLOT_SHIFT (TAG_BITS + 3)

struct anchor_index {
    struct original *original, *gaps;
    struct needles *needles;
    size_t stride;
    uint32_t *slots; /* open addressing: (the anchor's number + 1) << TAG_BITS | the tag, or 0 if free */
    uint8_t *filter; /* a Bloom filter with one byte for each slot, in which a hash sets three bits */
    size_t mask;     /* the number of slots, less one */
};

/* The multipliers are large odd constants that mix well, as in xxHash. */
static inline uint64_t hash_anchor(const char *at)
{
    uint64_t words[ANCHOR / 8];
    memcpy(words, at, ANCHOR);
    uint64_t hash = words[0] * 0x9e3779b97f4a7c15U + words[1] * 0xc2b2ae3d27d4eb4fU +
                    words[2] * 0x165667b19e3779f9U + words[3] * 0x27d4eb2f165667c5U;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static inline uint8_t filter_bits(uint64_t hash)
{
    return (uint8_t)(1 << (hash >> TAG_BITS & 7) | 1 << (hash >> 40 & 7) | 1 << (hash >> 43 & 7));
}

static void add_anchor(struct anchor_index *index, uint64_t hash, uint32_t number)
{
    size_t slot = hash >> SLOT_SHIFT & index->mask;
    for (int copies = 0; index->slots[slot]; slot = (slot + 1) & index->mask)
        if ((uint8_t)index->slots[slot] == (uint8_t)hash && ++copies == COPY_LIMIT)
            return;

    index->slots[slot] = (number + 1) << TAG_BITS | (uint8_t)hash;
    index->filter[hash >> SLOT_SHIFT & index->mask] |= filter_bits(hash);
}

static struct anchor_index *build_index(struct original *original, struct original *gaps, size_t stride)
{
    struct anchor_index *index = NEW(struct anchor_index);
    *index = (struct anchor_index){
        .original = original,
        .gaps = gaps,
        .stride = MAX(stride, (original->size + ANCHOR_LIMIT - 1) / ANCHOR_LIMIT),
        .mask = MIN_SLOTS - 1,
    };
    index->needles = needles_new(original, index_piece(index));

    while (index->mask + 1 < original->size / index->stride * 2)
        index->mask = index->mask * 2 + 1;
    index->slots = xcalloc(index->mask + 1, sizeof(*index->slots));
    index->filter = xcalloc(index->mask + 1, 1);

    for (uint32_t number = 0;; number++) {
        struct bytes anchor = original_peek(original, number * index->stride, ANCHOR);
        if (anchor.size < ANCHOR)
            break;
        add_anchor(index, hash_anchor(anchor.data), number);
    }
    return index;
}

struct anchor_index *index_new(struct original *original)
{
    return build_index(original, NULL, ANCHOR);
}

struct anchor_index *index_new_folded(struct original *original, struct original *gaps)
{
    return build_index(original, gaps, FOLDED_STRIDE);
}

uint64_t index_shortest(const struct anchor_index *index)
{
    return MIN(ANCHOR + FOLDED_STRIDE - 1, needles_shortest(index->needles, SHORTEST_UNLIKELY_MATCH));
}

uint64_t index_piece(const struct anchor_index *index)
{
    return MAX(PIECE, index->stride + ANCHOR);
}

void index_free(struct anchor_index *index)
{
    if (!index)
        return;
    needles_free(index->needles);
    free(index->slots);
    free(index->filter);
    free(index);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

uint64_t coverage_total(coverage *found)
{
    size_t kept = 0;
    uint64_t total = 0;

    vec_sort(found, by_start);
    vec_each(span, found) {
        if (kept && span->start <= found->at[kept - 1].end)
            found->at[kept - 1].end = MAX(found->at[kept - 1].end, span->end);
        else
            found->at[kept++] = *span;
    }
    found->count = kept;
    vec_each(span, found)
        total += span->end - span->start;
    return total;
}

uint64_t coverage_within(const coverage *found, struct span span)
{
    size_t first = 0;
    for (size_t end = found->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (found->at[middle].end <= span.start)
            first = middle + 1;
        else
            end = middle;
    }

    uint64_t total = 0;
    for (size_t i = first; i < found->count && found->at[i].start < span.end; i++)
        total += MIN(found->at[i].end, span.end) - MAX(found->at[i].start, span.start);
    return total;
}

/* Records that the original was found from `start` to `end`. */
static void record_match(struct matcher *matcher, uint64_t start, uint64_t end)
{
    coverage *found = matcher->found;
    matcher->hits++;
    if (found->count && found->at[found->count - 1].end == start) {
        found->at[found->count - 1].end = end;
        return;
    }

    if (found->count == found->room && found->count >= MERGE_THRESHOLD) {
        coverage_total(found);
        /* Unless merging freed much, it would be needed again at once. */
        if (found->count > found->room / 2) {
            found->room *= 2;
            found->at = xrealloc(found->at, found->room, sizeof(*found->at));
        }
    }
    vec_push(found, (struct span){start, end});
}

static void on_needle(void *context, const struct needle *needle)
{
    struct matcher *matcher = context;
    if (!needle->weak)
        record_match(matcher, needle->offset, needle->offset + needle->size);
    else if (!matcher->weak_match || needle->size > matcher->weak_match->size)
        matcher->weak_match = needle;
}

/* How long a match was before it was folded. */
static uint64_t unfolded_size(const struct anchor_index *index, struct span match)
{
    uint64_t size = match.end - match.start;
    if (!index->gaps || !size || size >= PIECE)
        return size;

    struct bytes gaps = original_peek(index->gaps, match.start, size + 1);
    for (size_t i = 0, last = size; i < gaps.size && i <= last; i++)
        size += MIN((uint8_t)gaps.data[i], i == 0 || i == last ? EDGE_GAP_LIMIT : UINT8_MAX);
    return size;
}

/* Counts the leading bytes of `data` that equal the original from `offset` on. */
static size_t equal_ahead(struct original *original, uint64_t offset, struct bytes data)
{
    size_t equal = 0;
    for (struct bytes next; equal < data.size && (next = original_peek(original, offset + equal, 1)).size;) {
        size_t size = MIN(next.size, data.size - equal), i = 0;
        if (memcmp(next.data, data.data + equal, size) != 0) {
            while (next.data[i] == data.data[equal + i])
                i++;
            return equal + i;
        }
        equal += size;
    }
    return equal;
}

/* Counts the bytes before `end` that equal the original before `offset`, up to `limit`. */
static size_t equal_behind(struct original *original, uint64_t offset, const char *end, size_t limit)
{
    size_t equal = 0;
    while (equal < MIN(limit, offset)) {
        struct bytes previous = original_peek(original, offset - equal - 1, 1);
        if (!previous.size || *previous.data != *(end - equal - 1))
            break;
        equal++;
    }
    return equal;
}

static struct bytes window_ahead(const struct matcher *matcher, size_t limit)
{
    return (struct bytes){matcher->window.data + matcher->at, MIN(matcher->window.size - matcher->at, limit)};
}

/* A piece that begins at `start` in the original has been found at `position` in the searched bytes. */
static void note_order(struct matcher *matcher, uint64_t start, uint64_t position)
{
    bool abuts =
        matcher->followed && position <= matcher->ended_at && position + CHANCE_OVERLAP > matcher->ended_at;
    bool continues =
        matcher->followed && start <= matcher->cursor && start + CHANCE_OVERLAP > matcher->cursor;

    if (continues)
        return;
    matcher->jumped |= abuts;
    matcher->ordered_from = start;
}

struct anchor_match {
    struct span span; /* the longest match, in the original */
    uint64_t offset;  /* where its anchor is in the original */
    int copies;       /* how many indexed anchors equal the input */
};

/* Compares the input at `ahead` with each anchor that has this hash. */
static struct anchor_match longest_match(const struct matcher *matcher, uint64_t hash, struct bytes ahead)
{
    const struct anchor_index *index = matcher->index;
    struct anchor_match best = {0};

    for (size_t slot = hash >> SLOT_SHIFT & index->mask; index->slots[slot];
         slot = (slot + 1) & index->mask) {
        if ((uint8_t)index->slots[slot] != (uint8_t)hash)
            continue;

        uint64_t offset = (uint64_t)((index->slots[slot] >> TAG_BITS) - 1) * index->stride;
        size_t forward = equal_ahead(index->original, offset, ahead);
        if (forward < ANCHOR)
            continue;

        size_t backward =
            equal_behind(index->original, offset, ahead.data, MIN(matcher->at, index->stride + PIECE));
        best.copies++;
        if (forward + backward > best.span.end - best.span.start) {
            best.span = (struct span){offset - backward, offset + forward};
            best.offset = offset;
        }
    }
    return best;
}

/* Starts a match if the input at `at`, whose hash passed the filter, lies in a piece. Otherwise moves on. */
static void try_anchor(struct matcher *matcher, uint64_t hash)
{
    const struct anchor_index *index = matcher->index;
    struct bytes ahead = window_ahead(matcher, PADDING_PIECE);
    bool is_padding = memcmp(ahead.data, ahead.data + PADDING_PERIOD, ANCHOR - PADDING_PERIOD) == 0;
    struct anchor_match match = longest_match(matcher, hash, ahead);

    /*
     * With COPY_LIMIT copies, the match may be longer at one that was not indexed, so the anchor is enough.
     */
    uint64_t needed = match.copies >= COPY_LIMIT && !index->gaps ? ANCHOR : PIECE;
    if (is_padding)
        needed = MIN(PADDING_PIECE, MAX(index->original->size, PIECE));
    if (unfolded_size(index, match.span) < needed) {
        matcher->at += is_padding && match.copies ? ANCHOR - PADDING_PERIOD : 1;
        return;
    }

    /* This records the part before the anchor. follow() records the rest. */
    uint64_t backward = match.offset - match.span.start;
    note_order(matcher, match.span.start, matcher->dropped + matcher->at - backward);
    record_match(matcher, match.span.start, match.offset);
    matcher->followed += backward;
    matcher->cursor = match.offset;
    matcher->following = true;
}

/* Whether a CRLF before these bytes is HTTP's own: that of the last chunk, or of a multipart boundary. */
static bool ends_http_body(struct bytes after)
{
    return (after.size >= 5 && memcmp(after.data, "0\r\n\r\n", 5) == 0) ||
           (after.size >= 3 && memcmp(after.data, "--", 2) == 0);
}

/* HTTP's framing has these characters too, so finding them after it does not show that they were sent. */
static bool is_like_framing(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || !strchr("\r\n0-", text.data[i]))
            return false;
    return true;
}

/* Extends the current match for as long as the input equals the original. */
static void follow(struct matcher *matcher)
{
    struct bytes ahead = window_ahead(matcher, SIZE_MAX);
    size_t equal = equal_ahead(matcher->index->original, matcher->cursor, ahead);
    struct bytes after = {ahead.data + equal, ahead.size - equal};

    if (matcher->cursor + equal == matcher->index->original->size && equal >= 2 &&
        memcmp(after.data - 2, "\r\n", 2) == 0 && ends_http_body(after))
        equal -= 2;

    record_match(matcher, matcher->cursor, matcher->cursor + equal);
    matcher->cursor += equal;
    matcher->followed += equal;
    matcher->at += equal;
    matcher->ended_at = matcher->dropped + matcher->at;
    matcher->whole_in_order |= !matcher->ordered_from && matcher->cursor == matcher->index->original->size;
    matcher->following = equal == ahead.size;
    matcher->resume_distance = matcher->cursor < matcher->index->original->size ? FRAMING_LIMIT : 0;
}

/* Whether the latest match goes on at the current offset of the input. */
static bool resumes(struct matcher *matcher)
{
    size_t size = MIN(RESUME_SIZE, matcher->index->original->size - matcher->cursor);
    struct bytes ahead = window_ahead(matcher, size);

    matcher->resume_distance--;
    return equal_ahead(matcher->index->original, matcher->cursor, ahead) == size &&
           (size == RESUME_SIZE || !is_like_framing(ahead));
}

/* Searches the window except for its last `reserve` bytes, since judging a match needs the bytes after it. */
static void scan(struct matcher *matcher, size_t reserve)
{
    const struct anchor_index *index = matcher->index;
    size_t size = matcher->window.size;
    size_t end = size - MIN(size, reserve);
    size_t last_anchor = size - MIN(size, ANCHOR - 1);
    if (index->needles && matcher->needles_at < end)
        needles_scan(index->needles,
                     (struct bytes){matcher->window.data + matcher->needles_at, size - matcher->needles_at},
                     end - matcher->needles_at, on_needle, matcher);
    matcher->needles_at = MAX(matcher->needles_at, end);

    while (matcher->at < end) {
        if (matcher->following || (matcher->resume_distance && resumes(matcher))) {
            follow(matcher);
            continue;
        }

        /* This is the hot loop. While a match may resume, it takes only one step at a time. */
        size_t at = matcher->at, stop = MIN(matcher->resume_distance ? at + 1 : end, last_anchor);
        uint64_t hash = 0;
        for (; at < stop; at++) {
            hash = hash_anchor(matcher->window.data + at);
            if (!(~index->filter[hash >> SLOT_SHIFT & index->mask] & filter_bits(hash)))
                break;
        }

        matcher->at = MAX(at, matcher->at + (at >= stop));
        if (at < stop)
            try_anchor(matcher, hash);
    }
}

void matcher_add(struct matcher *matcher, struct bytes data)
{
    /* The window keeps enough of the searched bytes for a match to be extended backwards. */
    size_t spent = matcher->at - MIN(matcher->at, matcher->index->stride + PIECE);
    spent = MIN(spent, matcher->needles_at);
    buf_drop(&matcher->window, spent);
    matcher->dropped += spent;
    matcher->needles_at -= spent;
    matcher->at -= spent;

    buf_add(&matcher->window, data.data, data.size);
    scan(matcher, PADDING_PIECE);
}

void matcher_finish(struct matcher *matcher)
{
    scan(matcher, 0);
    buf_cleanup(&matcher->window);
}
