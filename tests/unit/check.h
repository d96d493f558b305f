/* The little that the unit and property tests share. Each is a program that exits 0 if all its checks hold.
 */
#pragma once

#include <stdio.h>

#include "base/buf.h"

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)

static uint64_t draw_state = 0x1234567;

static inline void draw_from(uint64_t seed)
{
    draw_state = seed;
}

/* A fixed sequence, so that a failure can be repeated. */
static inline uint64_t draw(uint64_t below)
{
    draw_state = draw_state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (draw_state ^ draw_state >> 31) * 0x9e3779b97f4a7c15U;
    return below ? (mixed ^ mixed >> 32) % below : mixed;
}

static inline void draw_bytes(struct buf *out, size_t size)
{
    while (size--)
        buf_char(out, (char)draw(256));
}
