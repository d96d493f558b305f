/* Tests 16 bytes at a time, with the vector instructions that every x86-64 and arm64 processor has. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define VECTOR_SIZE 16
/* This many bytes have one bit each in a uint64_t. */
#define MASK_SIZE 64

/* The bytes are signed. A comparison yields all ones in each byte for which it holds, and zero elsewhere. */
typedef int8_t byte_vector __attribute__((vector_size(VECTOR_SIZE)));

static inline byte_vector vector_load(const void *at)
{
    byte_vector vector;
    memcpy(&vector, at, sizeof(vector));
    return vector;
}

/* Returns the result of a comparison as one bit for each byte, with the first byte in the lowest bit. */
static inline uint64_t vector_bits(byte_vector vector)
{
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)vector);
#else
    /* The multiplication moves the top bit of each byte into the top byte. */
    const uint64_t top_bits = 0x8080808080808080U, gather = 0x0002040810204081U;
    uint64_t halves[2];
    memcpy(halves, &vector, sizeof(halves));
    return (le64toh(halves[0]) & top_bits) * gather >> 56 |
           (le64toh(halves[1]) & top_bits) * gather >> 56 << 8;
#endif
}

/*
 * Compiles a function whose loop the compiler vectorizes once more for each wider kind of vector, and lets
 * the dynamic loader pick one. Only GCC 12 and later can ask for AVX-512 on 16-bit numbers in this way.
 */
#if !defined(__x86_64__) || !defined(__GLIBC__)
#define WIDEST_VECTORS
#elif __GNUC__ >= 12
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#endif
