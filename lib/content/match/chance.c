/*
 * A piece is too long to occur in random bytes, but not in what a decompressor makes of them: three bytes of
 * deflate can say "a zero, 62 more of those, and a one". So what makes such a match unlikely is not its
 * length but its number of steps. A step adds one byte, or copies a stretch of the bytes before it, and costs
 * a decompressor about a byte of input or more.
 */
#include "content/match/chance.h"

/* No format saves anything by copying fewer bytes than this. */
#define SHORTEST_COPY 3
/* This is about 96 bits, against 2^28 pieces of a large source and 2^20 offsets in wrong guesses. */
#define UNLIKELY_STEPS 12

/* Returns the length of the longest stretch at `at` that also begins at one of the `earlier` offsets. */
static size_t longest_copy(struct bytes data, size_t at, const size_t *earlier, size_t count)
{
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = 0;
        while (at + size < data.size && data.data[earlier[i] + size] == data.data[at + size])
            size++;
        longest = MAX(longest, size);
    }
    return longest;
}

/* Copies are taken only from where a step began. That may overstate the steps, so it hides no leak. */
static bool takes_steps(struct bytes data, size_t wanted)
{
    size_t starts[UNLIKELY_STEPS], count = 0;
    for (size_t at = 0; at < data.size && count < wanted;) {
        size_t copied = longest_copy(data, at, starts, count);
        starts[count++] = at;
        at += copied >= SHORTEST_COPY ? copied : 1;
    }
    return count == wanted;
}

bool may_be_chance(struct bytes match)
{
    /* Only a short file matches with less than an anchor, and a source has far fewer of those than pieces. */
    return !takes_steps(match, match.size < ANCHOR ? SHORTEST_UNLIKELY_MATCH : UNLIKELY_STEPS);
}

/* A long span is judged in parts. They overlap by half, so that each piece lies whole in one of them. */
static bool span_may_be_chance(struct original *original, struct span span)
{
    for (uint64_t at = span.start;; at += ORIGINAL_PEEK_LIMIT / 2) {
        size_t size = MIN(span.end - at, ORIGINAL_PEEK_LIMIT);
        struct bytes part = original_peek(original, at, size);
        part.size = MIN(part.size, size);
        if (!may_be_chance(part))
            return false;
        if (at + size == span.end)
            return true;
    }
}

bool may_all_be_chance(struct original *original, coverage *found)
{
    coverage_total(found);
    vec_each(span, found)
        if (!span_may_be_chance(original, *span))
            return false;
    return true;
}
