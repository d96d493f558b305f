#include "content/matcher.h"

#include <ctype.h>

#define PIECE 64
#define ANCHOR (PIECE / 2)
#define ANCHOR_LIMIT (8 * MIB) /* which makes an index of 80 MB, and a longer stride past 256 MB */
#define COPY_LIMIT 4           /* of one anchor that the original repeats */
/* Runs of one byte are padding in many formats, so it takes a long one to count as the original's. */
#define MONOTONOUS_PIECE 512
#define FRAMING_LIMIT 1024
#define RESUME_SIZE 16

struct index {
    struct original *original;
    size_t anchor, piece, stride;
    uint32_t *slots; /* an anchor's number plus one, above eight bits of its hash */
    uint8_t *filter; /* three bits for each hash: most lookups end at this one cache miss */
    size_t mask;
};

static inline uint64_t hash_anchor(const struct index *index, const char *at)
{
    uint64_t words[ANCHOR / 8] = {0};
    if (index->anchor == ANCHOR)
        memcpy(words, at, ANCHOR);
    else
        memcpy(words, at, index->anchor);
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

struct index *index_new(struct original *original)
{
    struct index *index = NEW(struct index);
    /* A short secret is looked for whole, and is as secret without the newline that ends its file. */
    struct bytes head = original_peek(original, 0, PIECE + 2);
    while (original->size <= PIECE + 2 && head.size > 1 && isspace((uint8_t)head.data[head.size - 1]))
        head.size--;
    *index = (struct index){original, MAX(MIN(head.size, PIECE) / 2, 1), MAX(MIN(head.size, PIECE), 1),
                            .mask = 4095};
    index->stride = MAX(index->anchor, (original->size + ANCHOR_LIMIT - 1) / ANCHOR_LIMIT);
    while (index->mask + 1 < original->size / index->stride * 2)
        index->mask = index->mask * 2 + 1;
    index->slots = xcalloc(index->mask + 1, sizeof(*index->slots));
    index->filter = xcalloc(index->mask + 1, 1);
    struct bytes next;
    for (uint32_t number = 0;
         (next = original_peek(original, number * index->stride, index->anchor)).size >= index->anchor;
         number++)
        add_anchor(index, hash_anchor(index, next.data), number);
    return index;
}

uint64_t index_piece(const struct index *index)
{
    return MAX(index->piece, index->stride + index->anchor);
}

void index_free(struct index *index)
{
    if (!index)
        return;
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

static void cover(struct matcher *matcher, uint64_t start, uint64_t end)
{
    coverage *found = matcher->found;
    matcher->hits++;
    if (found->count && found->at[found->count - 1].end == start) {
        found->at[found->count - 1].end = end;
        return;
    }
    if (found->count == found->room && found->count >= 1024)
        coverage_total(found);
    if (found->count < MIB) /* past that many scraps, the total is a lower bound */
        vec_push(found, (struct span){start, end});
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

static void try_anchor(struct matcher *matcher, uint64_t hash)
{
    const struct index *index = matcher->index;
    struct bytes ahead = window_ahead(matcher, MONOTONOUS_PIECE);
    bool monotonous = index->anchor == ANCHOR && memcmp(ahead.data, ahead.data + 4, ANCHOR - 4) == 0;
    struct span best = {0};
    uint64_t best_offset = 0;
    int copies = 0;
    for (size_t slot = hash >> 11 & index->mask; index->slots[slot]; slot = (slot + 1) & index->mask) {
        uint64_t offset = (uint64_t)((index->slots[slot] >> 8) - 1) * index->stride;
        size_t forward =
            (uint8_t)index->slots[slot] == (uint8_t)hash ? equal_ahead(index->original, offset, ahead) : 0;
        if (forward < index->anchor)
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
    uint64_t needed = monotonous             ? MIN(MONOTONOUS_PIECE, index->original->size)
                      : copies >= COPY_LIMIT ? index->anchor
                                             : index->piece;
    if (best.end - best.start < needed) {
        matcher->at += monotonous && copies ? ANCHOR - 4 : 1;
        return;
    }
    cover(matcher, best.start, best_offset);
    matcher->cursor = best_offset;
    matcher->following = true;
}

static void follow(struct matcher *matcher)
{
    struct bytes ahead = window_ahead(matcher, SIZE_MAX);
    size_t equal = equal_ahead(matcher->index->original, matcher->cursor, ahead);
    cover(matcher, matcher->cursor, matcher->cursor + equal);
    matcher->cursor += equal;
    matcher->at += equal;
    matcher->following = equal == ahead.size;
    matcher->patience = matcher->cursor < matcher->index->original->size ? FRAMING_LIMIT : 0;
}

static bool resumes(struct matcher *matcher)
{
    size_t size = MIN(RESUME_SIZE, matcher->index->original->size - matcher->cursor);
    matcher->patience--;
    return equal_ahead(matcher->index->original, matcher->cursor, window_ahead(matcher, size)) == size;
}

/* Leaves `reserve` bytes unexamined, since a match needs some after it to be judged. */
static void scan(struct matcher *matcher, size_t reserve)
{
    const struct index *index = matcher->index;
    size_t size = matcher->window.size, end = size - MIN(size, reserve),
           last_anchor = size - MIN(size, index->anchor - 1);
    while (matcher->at < end) {
        if (matcher->following || (matcher->patience && resumes(matcher))) {
            follow(matcher);
            continue;
        }
        size_t at = matcher->at, stop = MIN(matcher->patience ? at + 1 : end, last_anchor);
        uint64_t hash = 0;
        for (; at < stop; at++) {
            hash = hash_anchor(index, matcher->window.data + at);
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
    buf_drop(&matcher->window, spent);
    matcher->at -= spent;
    buf_add(&matcher->window, data.data, data.size);
    scan(matcher, MONOTONOUS_PIECE);
}

void matcher_finish(struct matcher *matcher)
{
    scan(matcher, 0);
    buf_cleanup(&matcher->window);
}
