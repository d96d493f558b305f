/*
 * Searches for many short strings at once.
 *
 * Many small files begin alike, so the first bytes at an offset only select a set of lengths that are worth
 * trying. Each length then costs one hash lookup, however many files there are.
 */
#include "content/match/needles.h"

#include <ctype.h>

#include "content/match/chance.h"

/* A set of lengths is a 64-bit mask. A longer needle is looked up by its start, and only that is counted. */
#define KEY_LIMIT 63
#define PREFIX_SIZE 8
#define MIN_HASH_BITS 10
#define SLOTS_PER_NEEDLE 8
/*
 * A needle that is shorter than this is weak, since unrelated traffic has such strings by chance. The limit
 * is lower for a file that the user named on its own, which is less likely to be a common word.
 */
#define SHORTEST_EVIDENCE 8
#define SHORTEST_NAMED_EVIDENCE 6

struct needles {
    struct map by_contents;
    uint64_t *lengths; /* by the hash of a prefix */
    unsigned hash_bits;
    uint8_t short_lengths[256]; /* by the first byte, for needles that are shorter than a prefix */
    uint64_t all_lengths;
};

static inline uint64_t *lengths_at(const struct needles *needles, const char *at)
{
    uint64_t prefix;
    memcpy(&prefix, at, PREFIX_SIZE);
    return &needles->lengths[prefix * 0x9e3779b97f4a7c15U >> (64 - needles->hash_bits)];
}

static void add_needle(struct needles *needles, struct bytes text, struct needle needle)
{
    struct map_entry *entry = map_put(&needles->by_contents, text);
    if (entry->value)
        return;

    needle.size = text.size;
    /* One byte over and over is weak at any length. */
    needle.weak |= memcmp(text.data, text.data + 1, text.size - 1) == 0;
    needle.varied = !may_be_chance(text);
    entry->value = xmemdup(&needle, sizeof(needle));

    uint64_t length = UINT64_C(1) << text.size;
    needles->all_lengths |= length;
    if (text.size < PREFIX_SIZE)
        needles->short_lengths[(uint8_t)*text.data] |= (uint8_t)length;
    else
        *lengths_at(needles, text.data) |= length;
}

static void add_file(struct needles *needles, struct original *original, const struct original_file *file)
{
    struct bytes whole = original_peek(original, file->offset, MIN(file->size, ORIGINAL_PEEK_LIMIT));
    whole.size = MIN(whole.size, file->size);

    /* A secret has leaked even if it is sent without the newline that ends its file. */
    struct bytes trimmed = whole;
    while (trimmed.size && isspace((uint8_t)trimmed.data[trimmed.size - 1]))
        trimmed.size--;
    if (!trimmed.size)
        return;

    size_t shortest = original->files.count == 1 ? SHORTEST_NAMED_EVIDENCE : SHORTEST_EVIDENCE;
    struct needle needle = {.offset = file->offset, .name = file->name, .weak = trimmed.size < shortest};
    add_needle(needles, (struct bytes){trimmed.data, MIN(trimmed.size, KEY_LIMIT)}, needle);
    if (whole.size <= KEY_LIMIT && !needle.weak)
        add_needle(needles, whole, needle);
}

static bool is_short(struct original *original, const struct original_file *file, uint64_t piece)
{
    /* A file of a piece or one byte more is still short if it ends in white space, such as CRLF. */
    if (!file->size || file->size >= piece + SHORT_FILE_SLACK)
        return false;
    if (file->size < piece)
        return true;

    struct bytes last = original_peek(original, file->offset + piece - 1, 1);
    return last.size && isspace((uint8_t)*last.data);
}

struct needles *needles_new(struct original *original, uint64_t piece)
{
    size_t count = 0;
    vec_each(file, &original->files)
        count += is_short(original, file, piece);
    if (!count)
        return NULL;

    struct needles *needles = NEW(struct needles);
    needles->hash_bits = MIN_HASH_BITS;
    while ((UINT64_C(1) << needles->hash_bits) < SLOTS_PER_NEEDLE * count)
        needles->hash_bits++;
    needles->lengths = xcalloc(UINT64_C(1) << needles->hash_bits, sizeof(*needles->lengths));

    vec_each(file, &original->files)
        if (is_short(original, file, piece))
            add_file(needles, original, file);
    return needles;
}

uint64_t needles_shortest(const struct needles *needles, uint64_t least)
{
    uint64_t lengths = needles ? needles->all_lengths >> least << least : 0;
    return lengths ? (uint64_t)__builtin_ctzll(lengths) : UINT64_MAX;
}

void needles_scan(const struct needles *needles, struct bytes data, size_t starts,
                  void (*found)(void *context, const struct needle *needle), void *context)
{
    for (size_t at = 0; at < starts; at++) {
        size_t left = data.size - at;
        uint64_t lengths = needles->short_lengths[(uint8_t)data.data[at]];
        if (left >= PREFIX_SIZE)
            lengths |= *lengths_at(needles, data.data + at);

        for (; lengths; lengths &= lengths - 1) {
            struct bytes candidate = {data.data + at, (size_t)__builtin_ctzll(lengths)};
            const struct needle *needle =
                candidate.size <= left ? map_get(&needles->by_contents, candidate) : NULL;
            if (needle)
                found(context, needle);
        }
    }
}

void needles_free(struct needles *needles)
{
    if (!needles)
        return;
    map_cleanup(&needles->by_contents);
    free(needles->lengths);
    free(needles);
}
