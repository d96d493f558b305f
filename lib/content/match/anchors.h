/*
 * The index of an original. It holds the hash of an anchor, which is ANCHOR bytes of the original, at every
 * `stride` bytes. Any stretch of stride + ANCHOR - 1 bytes therefore contains a whole anchor, and `sieve`
 * knows all such stretches.
 *
 * An anchor that is padding says nothing about where it is. So wherever a run of padding holds one, the index
 * also has an edge anchor across each end of the run. A piece that has EDGE_CONTEXT bytes before or after the
 * run contains that edge anchor.
 */
#pragma once

#include "content/match/needles.h"
#include "content/match/sieve.h"

#define PIECE 64
#define ANCHOR (PIECE / 2)
/* An anchor is left out only if this many equal ones are indexed. */
#define COPY_LIMIT 8
/* Folding shortens a piece, so anchors are closer. This finds a piece that keeps 39 of its 64 bytes. */
#define FOLDED_STRIDE 8
/* Many formats pad with a pattern of up to PADDING_PERIOD bytes, so a match of such bytes has to be long. */
#define PADDING_PERIOD 4
#define PADDING_PIECE 512
/* Any string that is shorter than this occurs in random bytes sooner or later. */
#define SHORTEST_UNLIKELY_MATCH 5

/* Fewer bytes than this beside a run of padding equal those beside some run of the original by chance. */
#define EDGE_CONTEXT SHORTEST_UNLIKELY_MATCH

/* The number of an anchor, counted from 1, above the low TAG_BITS of its hash. Zero if the slot is free. */
struct __attribute__((packed)) anchor_slot {
    uint32_t low;
    uint8_t high;
};

#define TAG_BITS 15
#define TAG_MASK ((1U << TAG_BITS) - 1)

struct anchor_index {
    struct original *original, *gaps;
    struct needles *needles;
    size_t stride;
    struct anchor_slot *slots; /* a hash table with linear probing */
    size_t slot_count;
    uint64_t regular_count; /* the anchors at every `stride` bytes */
    VEC(uint64_t) edges;    /* the offsets of the edge anchors, whose numbers follow the regular ones */
    struct sieve sieve;
    uint64_t reread; /* how many bytes of the original doubts_refute() has read */
};

/* These build an index on all cores. A failure is stored in the original's `problem`. */
struct anchor_index *index_new(struct original *original);
/*
 * Indexes a folded original. For each of its bytes, `gaps` has the number of bytes dropped before that one.
 */
struct anchor_index *index_new_folded(struct original *original, struct original *gaps);
/* The length of the shortest input that can match. Folded text and short files make it less than a piece. */
uint64_t index_shortest(const struct anchor_index *index);
void index_free(struct anchor_index *index);

/* The stride for an original of `size` bytes, which is at least `least`. */
size_t stride_for(uint64_t size, size_t least);
/* The length of a piece of an original of `size` bytes: every match that is at least this long is found. */
uint64_t piece_for(uint64_t size);

static inline uint64_t hash_anchor(const char *at)
{
    return hash_32_bytes(at);
}

static inline bool is_padding(const char *anchor)
{
    return memcmp(anchor, anchor + PADDING_PERIOD, ANCHOR - PADDING_PERIOD) == 0;
}

/* Few walks are longer than this many slots. */
#define USUAL_WALK 6

/* Walks the anchors that may have one hash. */
struct probe {
    size_t slot;
    uint16_t tag;
    uint64_t number; /* of the current anchor, counted from 0 */
};

static inline uint64_t anchor_offset(const struct anchor_index *index, uint64_t number)
{
    return number < index->regular_count ? number * index->stride
                                         : index->edges.at[number - index->regular_count];
}

/* Begins a walk, and prefetches its first slots. */
static inline struct probe probe_begin(const struct anchor_index *index, uint64_t hash)
{
    size_t slot = hash_below(hash, index->slot_count);
    __builtin_prefetch(&index->slots[slot]);
    __builtin_prefetch(&index->slots[MIN(slot + USUAL_WALK, index->slot_count - 1)]);
    return (struct probe){.slot = slot, .tag = hash & TAG_MASK};
}

/* Moves to the next anchor. After the last one it returns false, and `slot` is the first free slot. */
static inline bool probe_next(const struct anchor_index *index, struct probe *probe)
{
    for (size_t at = probe->slot;;) {
        uint64_t slot = (uint64_t)index->slots[at].high << 32 | index->slots[at].low;
        if (!slot) {
            probe->slot = at;
            return false;
        }

        at = at + 1 < index->slot_count ? at + 1 : 0;
        if ((slot & TAG_MASK) == probe->tag) {
            probe->slot = at;
            probe->number = (slot >> TAG_BITS) - 1;
            return true;
        }
    }
}
