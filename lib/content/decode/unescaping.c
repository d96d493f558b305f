/*
 * Takes bytes through the levels of unescaping only where the first level finds an escape.
 *
 * All levels parse alike, and look no more than DECODER_LOOKAHEAD bytes ahead. A level can therefore find an
 * escape only that close before a byte that the previous level has changed. So while the levels hold nothing,
 * the input up to UNESCAPING_REACH bytes before its next escape would pass through all of them as it is.
 */
#include "content/decode/unescaping.h"

/* Around an escape, the levels are fed this many bytes at a time. */
#define SLICE_SIZE (4 * UNESCAPING_REACH)
/* A step stops once it has no room for the longest character. */
#define SPARE_ROOM 4

struct unescaping {
    struct source source, *inner;
    struct buf held[UNESCAPING_DEPTH]; /* the input of each level that it has not decided on yet */
};

/* Decodes as much of `held` to `out` as can be decided, and returns how many bytes came of it. */
static size_t run_level(struct buf *held, char *out, bool input_ended)
{
    struct decoding decoding = {.in = buf_bytes(held), .out = out, .room = held->size + SPARE_ROOM};
    while (decoding.in.size >= (input_ended ? 1 : DECODER_LOOKAHEAD))
        step_any_escape(&decoding);
    buf_drop(held, held->size - decoding.in.size);
    return decoding.written;
}

static size_t run_levels(struct unescaping *unescaping, struct bytes slice, char *out)
{
    struct buf *held = unescaping->held;
    buf_add(&held[0], slice.data, slice.size);
    for (size_t i = 1; i < UNESCAPING_DEPTH; i++) {
        char *next = buf_reserve(&held[i], held[i - 1].size + SPARE_ROOM);
        held[i].size += run_level(&held[i - 1], next, !slice.size);
    }
    return run_level(&held[UNESCAPING_DEPTH - 1], out, !slice.size);
}

static bool holds_only_plain_bytes(const struct unescaping *unescaping)
{
    for (size_t i = 0; i < UNESCAPING_DEPTH; i++)
        for (size_t at = 0; at < unescaping->held[i].size; at++)
            if (may_begin_any_escape(unescaping->held[i].data[at]))
                return false;
    return true;
}

/* Passes on what the levels hold, followed by the input as far as no level would change it. */
static size_t bypass_levels(struct unescaping *unescaping, char *out, size_t room)
{
    size_t count = 0;
    for (size_t i = UNESCAPING_DEPTH; i-- > 0;) {
        struct buf *held = &unescaping->held[i];
        if (held->size)
            memcpy(out + count, held->data, held->size);
        count += held->size;
        held->size = 0;
    }

    struct bytes next = source_peek(unescaping->inner, 1);
    size_t plain = copy_until_any_escape(next, out + count, room - count);
    plain -= MIN(plain, UNESCAPING_REACH);
    source_skip(unescaping->inner, plain);
    return count + plain;
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    /* Unescaping never lengthens, and the levels hold less than UNESCAPING_REACH bytes between slices. */
    const size_t room_for_slice = SLICE_SIZE + UNESCAPING_REACH + SPARE_ROOM;
    struct unescaping *unescaping = CONTAINER_OF(source, struct unescaping, source);
    size_t count = 0;

    /* A reader that wants only the first bytes should not wait for many, so each pull is larger than the
     * last. */
    size = MIN(size, source->offset + 4 * room_for_slice);
    while (size - count >= 2 * room_for_slice) {
        if (holds_only_plain_bytes(unescaping))
            count += bypass_levels(unescaping, data + count, size - count - room_for_slice);

        struct bytes slice = source_peek(unescaping->inner, 1);
        slice.size = MIN(slice.size, SLICE_SIZE);
        count += run_levels(unescaping, slice, data + count);
        source_skip(unescaping->inner, slice.size);
        if (!slice.size)
            break;
    }
    return (ssize_t)count;
}

static void release(struct source *source)
{
    struct unescaping *unescaping = CONTAINER_OF(source, struct unescaping, source);
    for (size_t i = 0; i < UNESCAPING_DEPTH; i++)
        buf_cleanup(&unescaping->held[i]);
    free(unescaping);
}

struct source *unescaping_open(struct source *inner)
{
    struct unescaping *unescaping = NEW(struct unescaping);
    *unescaping = (struct unescaping){.source = {.pull = pull, .release = release}, .inner = inner};
    return &unescaping->source;
}
