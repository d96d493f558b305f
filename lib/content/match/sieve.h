/*
 * Rules out, for about one memory access in 25 bytes, that a stretch of input also occurs in the original.
 * sieve.c explains the mechanism.
 */
#pragma once

#include "base/buf.h"
#include "content/match/bloom.h"

struct span {
    uint64_t start, end;
};

typedef VEC(struct span) spans;

struct sieve {
    size_t length; /* of a stretch; at least 32 */
    struct bloom keys;
};

/* Returns an empty sieve for an original of `size` bytes. */
struct sieve sieve_for(uint64_t size, size_t length);
/* Adds each stretch that lies wholly in `data`. Several threads may add at once. */
void sieve_add(const struct sieve *sieve, struct bytes data);
/*
 * Appends spans of offsets to `starts`, in order. Each stretch that lies wholly in `data` and equals one that
 * was added begins in one of them. The first byte of `data` has the offset `base`.
 */
void sieve_find(const struct sieve *sieve, struct bytes data, uint64_t base, spans *starts);
void sieve_cleanup(struct sieve *sieve);
