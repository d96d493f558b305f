/*
 * The index holds only COPY_LIMIT copies of an anchor. Input that has such an anchor may be a piece at a copy
 * that was left out, or may be a header that has the same few bytes and the same padding. To find out, the
 * roles are swapped: the pieces of the input go into a sieve, and the original is passed through it.
 */
#include "content/match/doubts.h"

#define PIECE_LIMIT 65536
#define READ_SIZE (128 * KIB)
/* All the searches of one index may read the original this many times, and then this many bytes more. */
#define REREAD_LIMIT 4
#define REREAD_ALLOWANCE GIB

/* A run with fewer than EDGE_CONTEXT other bytes at each end is not a piece that has to be found. */
static bool is_nearly_padding(const char *piece)
{
    const char *inside = piece + EDGE_CONTEXT - 1;
    return memcmp(inside, inside + PADDING_PERIOD, PIECE - 2 * (EDGE_CONTEXT - 1) - PADDING_PERIOD) == 0;
}

bool doubts_add(struct doubts *doubts, struct bytes input)
{
    for (size_t at = 0; at + PIECE <= input.size; at++) {
        if (doubts->pieces.entries.count == PIECE_LIMIT)
            return false;
        if (!is_nearly_padding(input.data + at))
            map_put(&doubts->pieces, (struct bytes){input.data + at, PIECE})->value = doubts;
    }
    return true;
}

static bool has_piece(const struct doubts *doubts, const struct sieve *sieve, struct bytes data)
{
    spans starts = {0};
    bool found = false;

    sieve_find(sieve, data, 0, &starts);
    vec_each(span, &starts)
        for (uint64_t at = span->start; at < span->end && !found; at++)
            found = map_get(&doubts->pieces, (struct bytes){data.data + at, PIECE}) != NULL;
    free(starts.at);
    return found;
}

bool doubts_refute(const struct doubts *doubts, struct anchor_index *index)
{
    const struct original *original = index->original;
    if (index->reread >= REREAD_LIMIT * original->size + REREAD_ALLOWANCE)
        return false;

    AUTO(sieve) struct sieve sieve = sieve_for(doubts->pieces.entries.count * PIECE, PIECE);
    map_each(entry, &doubts->pieces)
        sieve_add(&sieve, (struct bytes){entry->key, PIECE});

    /* Each read reaches into the next, so that no piece falls between two. */
    size_t size = READ_SIZE + PIECE - 1;
    AUTO_FREE char *data = xrealloc(NULL, size, 1);
    for (uint64_t offset = 0; offset < original->size; offset += READ_SIZE) {
        ssize_t count = original_read(original, data, size, offset);
        index->reread += READ_SIZE;
        if (count < 0 || has_piece(doubts, &sieve, (struct bytes){data, (size_t)count}))
            return false;
    }
    return true;
}

void doubts_cleanup(struct doubts *doubts)
{
    map_clear(&doubts->pieces, NULL);
}
