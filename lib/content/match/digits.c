/*
 * Text such as JSON can have a great many runs of digits, and any digit of a run may be the first of a value.
 * So all runs are joined, and the whole is decoded once for each alignment. Every value comes out right in
 * one of those, and the cost does not depend on how many runs there are.
 */
#include "content/match/embedded.h"

struct radix {
    const char *name;
    int (*value)(char digit);
    unsigned bits;       /* in a digit */
    unsigned alignments; /* the fewest digits that make whole bytes */
};

static const struct radix base64 = {.name = "base64", .value = base64_value, .bits = 6, .alignments = 4};

/* The digits of these are also digits of base64. */
static const struct radix narrower[] = {
    {.name = "hex", .value = hex_value, .bits = 4, .alignments = 2},
    {.name = "base32", .value = base32_value, .bits = 5, .alignments = 8},
};

/* A run goes on over line breaks. */
static void join_runs(const struct stored *stored, const struct radix *radix, size_t shortest,
                      struct scratch *joined)
{
    bool is_digit[256], ends_run[256];
    for (int c = 0; c < 256; c++) {
        is_digit[c] = radix->value((char)c) >= 0;
        ends_run[c] = !is_digit[c] && c != '\n' && c != '\r';
    }

    AUTO(reading) struct reading reading = read_range(stored, 0, stored->size);
    AUTO(buf) struct buf digits = {0};
    for (struct bytes next; (next = source_peek(&reading.source, 1)).size;) {
        char *out = buf_reserve(&digits, next.size) - digits.size;
        size_t size = digits.size, run = digits.size;
        /* This has no branches, which random data would mispredict at every other byte. */
        for (size_t i = 0; i < next.size; i++) {
            uint8_t byte = (uint8_t)next.data[i];
            size_t ending = -(size_t)ends_run[byte], too_short = -(size_t)(run < shortest);
            out[size] = (char)byte;
            size += is_digit[byte] - (run & ending & too_short);
            run = (run + is_digit[byte]) & ~ending;
        }
        source_skip(&reading.source, next.size);

        /* Enough of an unfinished run is held back to tell later whether it is long enough. */
        size_t finished = size - MIN(run, shortest);
        digits.size = size;
        scratch_add(joined, (struct bytes){digits.data, finished});
        buf_drop(&digits, finished);
    }
    if (digits.size >= shortest)
        scratch_add(joined, buf_bytes(&digits));
}

static struct stored search_radix(struct peeling *peeling, const struct stored *stored,
                                  const struct radix *radix, struct scratch *joined)
{
    join_runs(stored, radix, index_shortest(peeling->index) * 8 / radix->bits, joined);
    struct stored digits = take_scratch(peeling, joined);
    struct forced forced = {.encoding = encoding_named(radix->name)};
    for (unsigned shift = 0; digits.size && shift < radix->alignments; shift++)
        peel_guess(peeling, read_range(&digits, shift, digits.size), forced, false);
    return digits;
}

void search_digits(struct peeling *peeling, const struct stored *stored)
{
    AUTO(scratch) struct scratch joined = {0};
    struct stored digits = search_radix(peeling, stored, &base64, &joined);
    for (size_t i = 0; digits.size && i < LENGTH(narrower); i++) {
        AUTO(scratch) struct scratch fewer = {0};
        search_radix(peeling, &digits, &narrower[i], &fewer);
    }
}
