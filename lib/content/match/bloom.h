/*
 * A Bloom filter of hashes. All the bits of one hash are in one word, so a test is one memory access, which
 * the caller can prefetch.
 */
#pragma once

#include "base/alloc.h"

#define BLOOM_BITS_PER_HASH 5
#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15U

struct bloom {
    uint64_t *words;
    size_t count;
};

/* Returns zeroed memory that will be accessed at random. The caller frees it. */
void *random_access_table(size_t count, size_t size);

/* Maps the upper half of `hash` to a number below `count`, which is less than 2^32. */
static inline size_t hash_below(uint64_t hash, size_t count)
{
    return (hash >> 32) * count >> 32;
}

static inline uint64_t word_at(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return word;
}

static inline uint64_t hash_finish(uint64_t sum)
{
    sum = (sum ^ sum >> 32) * GOLDEN_RATIO_64;
    return sum ^ sum >> 29;
}

/* Large odd constants with well mixed bits, which data is unlikely to hold. */
#define HASH_KEY_0 0xc2b2ae3d27d4eb4fU
#define HASH_KEY_1 0x165667b19e3779f9U
#define HASH_KEY_2 0x27d4eb2f165667c5U
#define HASH_KEY_3 0x85ebca77c2b2ae63U

/*
 * Multiplies two words and joins both halves of the product. Arrays of numbers often differ only in the top
 * byte of each word, which the lower half alone would reduce to 256 hashes.
 */
static inline uint64_t mix_words(uint64_t first, uint64_t second)
{
    __uint128_t product = (__uint128_t)first * second;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_16_bytes(const char *at)
{
    return hash_finish(mix_words(word_at(at) ^ HASH_KEY_0, word_at(at + 8) ^ HASH_KEY_1));
}

static inline uint64_t hash_32_bytes(const char *at)
{
    return hash_finish(mix_words(word_at(at) ^ HASH_KEY_0, word_at(at + 8) ^ HASH_KEY_1) +
                       mix_words(word_at(at + 16) ^ HASH_KEY_2, word_at(at + 24) ^ HASH_KEY_3));
}

struct bloom bloom_of_words(size_t count);
void bloom_cleanup(struct bloom *bloom);

static inline uint64_t *bloom_word(const struct bloom *bloom, uint64_t hash)
{
    return &bloom->words[hash_below(hash, bloom->count)];
}

static inline uint64_t bloom_bits(uint64_t hash)
{
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (int i = 0; i < BLOOM_BITS_PER_HASH; i++)
        bits |= UINT64_C(1) << (hash >> 6 * i & 63);
    return bits;
}

/* Several threads may add at once. */
static inline void bloom_add(const struct bloom *bloom, uint64_t hash)
{
    uint64_t *word = bloom_word(bloom, hash), bits = bloom_bits(hash);
    if (bits & ~__atomic_load_n(word, __ATOMIC_RELAXED))
        __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

static inline bool bloom_may_have(const struct bloom *bloom, uint64_t hash)
{
    return !(bloom_bits(hash) & ~*bloom_word(bloom, hash));
}
