#include "content/match/matcher.h"

#define PIECE 64
#define ANCHOR (PIECE / 2)
#define ANCHOR_LIMIT (8 * MIB) /* which makes an index of 80 MB, and a longer stride past 256 MB */
#define COPY_LIMIT 4           /* of one anchor that the original repeats */
/* Runs of one byte are padding in many formats, so it takes a long one to count as the original's. */
#define MONOTONOUS_PIECE 512
#define FRAMING_LIMIT 1024
#define RESUME_SIZE 16
/* Pieces that overlap by more than this are one stretch that the original has twice. */
#define CHANCE_OVERLAP 24
/* A piece is shorter when folded, so anchors are closer. This finds one that keeps 39 of its 64 bytes. */
#define FOLDED_STRIDE 8
#define EDGE_GAP_LIMIT 2 /* the white space before and after a folded match that counts as part of it */

struct index {
    struct original *original, *gaps;
    struct needles *needles;
    size_t stride;
    uint32_t *slots; /* an anchor's number plus one, above eight bits of its hash */
    uint8_t *filter; /* three bits for each hash: most lookups end at this one cache miss */
    size_t mask;
};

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
    return (uint8_t)(1 << (hash >> 8 & 7) | 1 << (hash >> 40 & 7) | 1 << (hash >> 43 & 7));
}

static void add_anchor(struct index *index, uint64_t hash, uint32_t number)
{
    size_t slot = hash >> 11 & index->mask;
    for (int copies = 0; index->slots[slot]; slot = (slot + 1) & index->mask)
        if ((uint8_t)index->slots[slot] == (uint8_t)hash && ++copies == COPY_LIMIT)
            return;
    index->slots[slot] = (number + 1) << 8 | (uint8_t)hash;
    index->filter[hash >> 11 & index->mask] |= filter_bits(hash);
}

static struct index *build_index(struct original *original, struct original *gaps, size_t stride)
{
    struct index *index = NEW(struct index);
    *index = (struct index){
        .original = original,
        .gaps = gaps,
        .stride = MAX(stride, (original->size + ANCHOR_LIMIT - 1) / ANCHOR_LIMIT),
        .mask = 4095,
    };
    index->needles = needles_new(original, index_piece(index));

    while (index->mask + 1 < original->size / index->stride * 2)
        index->mask = index->mask * 2 + 1;
    index->slots = xcalloc(index->mask + 1, sizeof(*index->slots));
    index->filter = xcalloc(index->mask + 1, 1);
    struct bytes next;
    for (uint32_t number = 0; (next = original_peek(original, number * index->stride, ANCHOR)).size >= ANCHOR;
         number++)
        add_anchor(index, hash_anchor(next.data), number);
    return index;
}

struct index *index_new(struct original *original)
{
    return build_index(original, NULL, ANCHOR);
}

struct index *index_new_folded(struct original *original, struct original *gaps)
{
    return build_index(original, gaps, FOLDED_STRIDE);
}

uint64_t index_shortest(const struct index *index)
{
    return MIN(ANCHOR + FOLDED_STRIDE - 1, needles_shortest(index->needles, SHORTEST_UNLIKELY_SCRAP));
}

uint64_t index_piece(const struct index *index)
{
    return MAX(PIECE, index->stride + ANCHOR);
}

void index_free(struct index *index)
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

static void cover(struct matcher *matcher, uint64_t start, uint64_t end)
{
    coverage *found = matcher->found;
    matcher->hits++;
    if (found->count && found->at[found->count - 1].end == start) {
        found->at[found->count - 1].end = end;
        return;
    }
    if (found->count == found->room && found->count >= 1024) {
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
        cover(matcher, needle->offset, needle->offset + needle->size);
    else if (!matcher->scrap || needle->size > matcher->scrap->size)
        matcher->scrap = needle;
}

/* How long a match was before it was folded. */
static uint64_t unfolded_size(const struct index *index, struct span match)
{
    uint64_t size = match.end - match.start;
    if (!index->gaps || !size || size >= PIECE)
        return size;

    struct bytes gaps = original_peek(index->gaps, match.start, size + 1);
    for (size_t i = 0, last = size; i < gaps.size && i <= last; i++)
        size += MIN((uint8_t)gaps.data[i], i == 0 || i == last ? EDGE_GAP_LIMIT : UINT8_MAX);
    return size;
}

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

static size_t equal_behind(struct original *original, uint64_t offset, const char *end, size_t limit)
{
    size_t equal = 0;
    for (struct bytes one;
         equal < MIN(limit, offset) && (one = original_peek(original, offset - equal - 1, 1)).size; equal++)
        if (*one.data != *(end - equal - 1))
            break;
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

static void try_anchor(struct matcher *matcher, uint64_t hash)
{
    const struct index *index = matcher->index;
    struct bytes ahead = window_ahead(matcher, MONOTONOUS_PIECE);
    bool monotonous = memcmp(ahead.data, ahead.data + 4, ANCHOR - 4) == 0;
    struct span best = {0};
    uint64_t best_offset = 0;
    int copies = 0;
    for (size_t slot = hash >> 11 & index->mask; index->slots[slot]; slot = (slot + 1) & index->mask) {
        uint64_t offset = (uint64_t)((index->slots[slot] >> 8) - 1) * index->stride;
        size_t forward =
            (uint8_t)index->slots[slot] == (uint8_t)hash ? equal_ahead(index->original, offset, ahead) : 0;
        if (forward < ANCHOR)
            continue;
        size_t backward =
            equal_behind(index->original, offset, ahead.data, MIN(matcher->at, index->stride + PIECE));
        copies++;
        if (forward + backward > best.end - best.start) {
            best = (struct span){offset - backward, offset + forward};
            best_offset = offset;
        }
    }
    /* An anchor with more copies than were kept might go on at one that was not, so it counts by itself. */
    uint64_t needed = copies >= COPY_LIMIT && !index->gaps ? ANCHOR : PIECE;
    if (monotonous)
        needed = MIN(MONOTONOUS_PIECE, MAX(index->original->size, PIECE));
    if (unfolded_size(index, best) < needed) {
        matcher->at += monotonous && copies ? ANCHOR - 4 : 1;
        return;
    }
    note_order(matcher, best.start, matcher->dropped + matcher->at - (best_offset - best.start));
    cover(matcher, best.start, best_offset);
    matcher->followed += best_offset - best.start;
    matcher->cursor = best_offset;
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

static void follow(struct matcher *matcher)
{
    struct bytes ahead = window_ahead(matcher, SIZE_MAX);
    size_t equal = equal_ahead(matcher->index->original, matcher->cursor, ahead);
    struct bytes after = {ahead.data + equal, ahead.size - equal};

    if (matcher->cursor + equal == matcher->index->original->size && equal >= 2 &&
        memcmp(after.data - 2, "\r\n", 2) == 0 && ends_http_body(after))
        equal -= 2;

    cover(matcher, matcher->cursor, matcher->cursor + equal);
    matcher->cursor += equal;
    matcher->followed += equal;
    matcher->at += equal;
    matcher->ended_at = matcher->dropped + matcher->at;
    matcher->whole_in_order |= !matcher->ordered_from && matcher->cursor == matcher->index->original->size;
    matcher->following = equal == ahead.size;
    matcher->patience = matcher->cursor < matcher->index->original->size ? FRAMING_LIMIT : 0;
}

static bool resumes(struct matcher *matcher)
{
    size_t size = MIN(RESUME_SIZE, matcher->index->original->size - matcher->cursor);
    struct bytes ahead = window_ahead(matcher, size);

    matcher->patience--;
    return equal_ahead(matcher->index->original, matcher->cursor, ahead) == size &&
           (size == RESUME_SIZE || !is_like_framing(ahead));
}

/* Leaves `reserve` bytes unexamined, since a match needs some after it to be judged. */
static void scan(struct matcher *matcher, size_t reserve)
{
    const struct index *index = matcher->index;
    size_t size = matcher->window.size, end = size - MIN(size, reserve),
           last_anchor = size - MIN(size, ANCHOR - 1);
    if (index->needles && matcher->needles_at < end)
        needles_scan(index->needles,
                     (struct bytes){matcher->window.data + matcher->needles_at, size - matcher->needles_at},
                     end - matcher->needles_at, on_needle, matcher);
    matcher->needles_at = MAX(matcher->needles_at, end);

    while (matcher->at < end) {
        if (matcher->following || (matcher->patience && resumes(matcher))) {
            follow(matcher);
            continue;
        }
        size_t at = matcher->at, stop = MIN(matcher->patience ? at + 1 : end, last_anchor);
        uint64_t hash = 0;
        for (; at < stop; at++) {
            hash = hash_anchor(matcher->window.data + at);
            if (!(~index->filter[hash >> 11 & index->mask] & filter_bits(hash)))
                break;
        }
        matcher->at = MAX(at, matcher->at + (at >= stop));
        if (at < stop)
            try_anchor(matcher, hash);
    }
}

void matcher_add(struct matcher *matcher, struct bytes data)
{
    size_t spent = matcher->at - MIN(matcher->at, matcher->index->stride + PIECE);
    spent = MIN(spent, matcher->needles_at);
    buf_drop(&matcher->window, spent);
    matcher->dropped += spent;
    matcher->needles_at -= spent;
    matcher->at -= spent;
    buf_add(&matcher->window, data.data, data.size);
    scan(matcher, MONOTONOUS_PIECE);
}

void matcher_finish(struct matcher *matcher)
{
    scan(matcher, 0);
    buf_cleanup(&matcher->window);
}
