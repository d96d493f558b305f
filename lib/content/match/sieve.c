/*
 * Samples the original and the input by content, so that both choose the same samples wherever they are
 * equal.
 *
 * A key is KEY_SIZE consecutive bytes, and its rank is a 16-bit hash of its first four. A stretch of `length`
 * bytes holds `width` = length - KEY_SIZE + 1 keys. Those with the lowest rank in the stretch are its
 * minimizers; if several tie, all of them are. Neighbouring stretches mostly share theirs, so only about 2 in
 * `width` keys are a minimizer of any stretch. The minimizers of the original go into a Bloom filter, and
 * only the minimizers of the input are looked up there.
 *
 * No stretch is missed. Suppose that one in the input equals one in the original. Its minimizers depend on
 * its own bytes alone, and it has at least one, so the same key was added for the original and is looked up
 * for the input. A Bloom filter never denies what was added, and sieve_find() then reports every stretch of
 * which this key may be a minimizer. Nothing here assumes that the data is random: periodic data has more
 * ties, which only cost time.
 *
 * choose_minimizers() has no branch that depends on the data, so that it can be vectorized. It first takes
 * the lowest rank of each stretch. None of the stretches that hold a key has a lowest rank above the key's
 * own, so the key is a minimizer exactly if the highest of them equals it.
 */
#include "content/match/sieve.h"

#include "base/units.h"
#include "content/decode/vectors.h"

#define KEY_SIZE 16
#define KEYS_PER_WORD 2
#define WORD_LIMIT (32 * MIB / sizeof(uint64_t))

/* A batch has this many stretches, so that its arrays stay in the first level of the cache. */
#define BATCH_SIZE 2048
/* Batches overlap by one stretch, so they are at least this many times as long as one. */
#define BATCH_FACTOR 8
/* Loops run in whole groups of this many elements, and every array has that much room to spare. */
#define GROUP 64
/* One pass takes the minimum of this many elements. */
#define FAN_IN 4

/*
 * In a run of one byte, MASK_SIZE keys are equal and tie. These stand for all of them: the first, the last
 * and every 16th. A stretch holds more than 16 keys, so if it holds any of the run's, it holds one of these.
 */
#define KEYS_OF_RUN 0x8001000100010001U

/* The multipliers are odd and have well mixed bits. Zeros are padding, so they get the highest rank. */
#define RANK_FACTOR_LOW 0x9e37U
#define RANK_FACTOR_HIGH 0x6a4dU
#define RANK_OF_ZEROS 0x7fffU

struct minimizer {
    uint64_t hash;
    size_t offset; /* in its batch */
};

/* Working memory, with the result for the latest batch. */
struct sieve_batch {
    size_t width, stretch_limit;
    char *memory; /* that of all the arrays */
    uint8_t *bytes;
    int16_t *ranks, *current, *spare;
    int8_t *chosen;
    struct minimizer *minimizers;
    size_t count;
};

/* At -O2, GCC vectorizes only a loop whose count it knows to be a multiple of the vector's. */
#define WHOLE_GROUPS(count) (((count) + GROUP - 1) / GROUP * GROUP)

static void *carve(char **next, size_t size)
{
    void *array = *next;
    *next += size;
    return array;
}

/* The arrays are aligned to GROUP bytes, so that no vector is stored across two lines of the cache. */
static struct sieve_batch batch_for(const struct sieve *sieve, size_t size)
{
    struct sieve_batch batch = {
        .width = sieve->length - KEY_SIZE + 1,
        .stretch_limit = MIN(MAX(BATCH_SIZE, BATCH_FACTOR * sieve->length), size),
    };
    size_t room = WHOLE_GROUPS(batch.stretch_limit + 2 * (sieve->length + GROUP));
    batch.memory = xcalloc(room * (2 * sizeof(int8_t) + 3 * sizeof(int16_t)) + GROUP, 1);
    batch.minimizers = xrealloc(NULL, room, sizeof(struct minimizer));

    char *next = batch.memory + -(uintptr_t)batch.memory % GROUP;
    batch.bytes = carve(&next, room);
    batch.chosen = carve(&next, room);
    batch.ranks = carve(&next, room * sizeof(int16_t));
    batch.current = carve(&next, room * sizeof(int16_t));
    batch.spare = carve(&next, room * sizeof(int16_t));
    return batch;
}

static void batch_cleanup(struct sieve_batch *batch)
{
    free(batch->memory);
    free(batch->minimizers);
}

WIDEST_VECTORS static void rank_keys(int16_t *restrict ranks, const uint8_t *restrict bytes, size_t count)
{
    for (size_t i = 0, end = WHOLE_GROUPS(count); i < end; i++) {
        uint16_t low = (uint16_t)(bytes[i] | bytes[i + 1] << 8),
                 high = (uint16_t)(bytes[i + 2] | bytes[i + 3] << 8);
        ranks[i] = (int16_t)(low * RANK_FACTOR_LOW + high * RANK_FACTOR_HIGH + RANK_OF_ZEROS);
    }
}

/* Stores the lowest of four elements of `in`, at the distances 0, a, b and c, XORed with `flip`. */
WIDEST_VECTORS static void take_lowest(int16_t *restrict out, const int16_t *restrict in, size_t count,
                                       size_t a, size_t b, size_t c, int16_t flip)
{
    for (size_t i = 0, end = WHOLE_GROUPS(count); i < end; i++) {
        int16_t first = in[i], second = in[i + a], third = in[i + b], fourth = in[i + c];
        int16_t left = MIN(first, second), right = MIN(third, fourth);
        out[i] = (int16_t)(MIN(left, right) ^ flip);
    }
}

WIDEST_VECTORS static void mark_equal(int8_t *restrict out, const int16_t *restrict a,
                                      const int16_t *restrict b, size_t count)
{
    for (size_t i = 0, end = WHOLE_GROUPS(count); i < end; i++)
        out[i] = (int8_t)(a[i] == b[i] ? -1 : 0);
}

/*
 * For each of `count` windows of `width` elements of `in`, stores the complement of the lowest in `current`,
 * from `offset` on. The complement reverses the order, so a second call yields the highest.
 */
static void slide_window(struct sieve_batch *batch, const int16_t *in, size_t count, size_t offset)
{
    for (size_t covered = 1; covered < batch->width;) {
        size_t wider = MIN(covered * FAN_IN, batch->width), farthest = wider - covered;
        bool last = wider == batch->width;
        int16_t *out = batch->spare;

        take_lowest(last ? out + offset : out, in, count + batch->width - wider, MIN(covered, farthest),
                    MIN(2 * covered, farthest), farthest, last ? -1 : 0);
        batch->spare = batch->current;
        batch->current = out;
        in = out;
        covered = wider;
    }
}

/* Sets `chosen` for each key that is a minimizer of one of the `stretches` that begin at `data`. */
static void choose_minimizers(struct sieve_batch *batch, const char *data, size_t stretches)
{
    size_t margin = batch->width - 1, keys = stretches + margin;
    memcpy(batch->bytes, data, keys + KEY_SIZE - 1);
    rank_keys(batch->ranks, batch->bytes, keys);
    slide_window(batch, batch->ranks, stretches, margin);

    /* The stretches before and after the batch must not count. */
    for (size_t i = 0; i < margin; i++) {
        batch->current[i] = INT16_MAX;
        batch->current[keys + i] = INT16_MAX;
    }
    slide_window(batch, batch->current, keys, 0);

    mark_equal(batch->chosen, batch->ranks, batch->current, keys);
    memset(batch->chosen + keys, 0, MASK_SIZE);
}

/* Lists the minimizers of the next batch of `data`, and prefetches their words. Returns its number of
 * stretches. */
static size_t next_batch(const struct sieve *sieve, struct sieve_batch *batch, struct bytes data,
                         size_t start)
{
    size_t stretches = MIN(batch->stretch_limit, data.size - start - sieve->length + 1);
    choose_minimizers(batch, data.data + start, stretches);

    const struct bloom keys = sieve->keys;
    const int8_t *chosen = batch->chosen;
    struct minimizer *next = batch->minimizers;
    for (size_t at = 0, end = stretches + batch->width - 1; at < end; at += MASK_SIZE) {
        uint64_t mask = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < MASK_SIZE; i += VECTOR_SIZE)
            mask |= vector_bits(vector_load(chosen + at + i)) << i;

        const char *block = data.data + start + at;
        if (mask == UINT64_MAX && memcmp(block, block + 1, MASK_SIZE + KEY_SIZE - 2) == 0)
            mask = KEYS_OF_RUN;

        for (; mask; mask &= mask - 1) {
            size_t offset = at + (size_t)__builtin_ctzll(mask);
            uint64_t hash = hash_16_bytes(data.data + start + offset);
            __builtin_prefetch(bloom_word(&keys, hash));
            *next++ = (struct minimizer){.hash = hash, .offset = offset};
        }
    }
    batch->count = (size_t)(next - batch->minimizers);
    return stretches;
}

struct sieve sieve_for(uint64_t size, size_t length)
{
    uint64_t keys = 2 * size / (length - KEY_SIZE + 1);
    return (struct sieve){.length = length, .keys = bloom_of_words(MIN(keys / KEYS_PER_WORD, WORD_LIMIT))};
}

void sieve_add(const struct sieve *sieve, struct bytes data)
{
    AUTO(batch) struct sieve_batch batch = batch_for(sieve, data.size);
    for (size_t start = 0; start + sieve->length <= data.size;) {
        start += next_batch(sieve, &batch, data, start);
        for (size_t i = 0; i < batch.count; i++)
            bloom_add(&sieve->keys, batch.minimizers[i].hash);
    }
}

/* Returns where those of the batch's `stretches` begin that hold minimizer `i`, but no neighbour of lower
 * rank. */
static struct span stretches_of(const struct sieve_batch *batch, size_t i, size_t stretches)
{
    const struct minimizer *minimizer = &batch->minimizers[i];
    size_t offset = minimizer->offset, margin = batch->width - 1;
    struct span starts = {offset - MIN(offset, margin), MIN(offset + 1, stretches)};

    if (i > 0 && batch->ranks[minimizer[-1].offset] < batch->ranks[offset])
        starts.start = MAX(starts.start, minimizer[-1].offset + 1);
    if (i + 1 < batch->count && batch->ranks[minimizer[1].offset] < batch->ranks[offset])
        starts.end = MIN(starts.end, minimizer[1].offset - margin);
    return starts;
}

static void append_span(spans *list, struct span span)
{
    struct span *last = list->count ? &list->at[list->count - 1] : NULL;
    if (last && span.start <= last->end)
        *last = (struct span){MIN(last->start, span.start), MAX(last->end, span.end)};
    else
        vec_push(list, span);
}

void sieve_find(const struct sieve *sieve, struct bytes data, uint64_t base, spans *starts)
{
    AUTO(batch) struct sieve_batch batch = batch_for(sieve, data.size);
    for (size_t start = 0, stretches; start + sieve->length <= data.size; start += stretches) {
        stretches = next_batch(sieve, &batch, data, start);
        for (size_t i = 0; i < batch.count; i++) {
            if (!bloom_may_have(&sieve->keys, batch.minimizers[i].hash))
                continue;

            struct span found = stretches_of(&batch, i, stretches);
            append_span(starts, (struct span){base + start + found.start, base + start + found.end});
        }
    }
}

void sieve_cleanup(struct sieve *sieve)
{
    bloom_cleanup(&sieve->keys);
}
