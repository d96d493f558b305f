/*
 * Decodes the runs of base64, base32 and hexadecimal digits in some text.
 *
 * Text such as JSON can have a great many runs, and an encoded value may begin at any digit of one. So all
 * runs are joined, and the result is decoded once for each alignment. Every value comes out right in one of
 * the alignments, and the cost does not depend on the number of runs.
 */
#include "content/match/digits.h"

struct radix {
    const char *name;
    int (*value)(char digit);
    unsigned bits;       /* in a digit */
    unsigned alignments; /* the fewest digits that make whole bytes */
};

static const struct radix base64 = {
    .name = "base64", .value = base64_value, .bits = BASE64_BITS, .alignments = 4};

/*
 * The digits of these are also digits of base64, so their runs are looked for within the joined base64 runs.
 */
static const struct radix narrower[] = {
    {.name = "hex", .value = hex_value, .bits = HEX_BITS, .alignments = 2},
    {.name = "base32", .value = base32_value, .bits = BASE32_BITS, .alignments = 8},
};

/* Appends every run of at least `shortest` digits to `joined`. A line break does not end a run. */
static void join_runs(const struct stored *stored, const struct radix *radix, size_t shortest,
                      struct scratch *joined)
{
    bool is_digit[256], ends_run[256];
    for (int c = 0; c < 256; c++) {
        is_digit[c] = radix->value((char)c) >= 0;
        ends_run[c] = !is_digit[c] && c != '\n' && c != '\r';
    }

    AUTO(stored_reader) struct stored_reader reader = stored_reader_open(stored, 0, stored->size);
    AUTO(buf) struct buf digits = {0};
    for (struct bytes next; (next = source_peek(&reader.source, 1)).size;) {
        char *out = buf_reserve(&digits, next.size) - digits.size;
        size_t size = digits.size, run = digits.size;

        /*
         * This loop has no branches, since random data would mispredict them at every other byte. `ending`
         * and `too_short` are masks of all ones or all zeros. Each byte is stored, but kept only if it is a
         * digit, and a run that ends too short is taken back.
         */
        for (size_t i = 0; i < next.size; i++) {
            uint8_t byte = (uint8_t)next.data[i];
            size_t ending = -(size_t)ends_run[byte], too_short = -(size_t)(run < shortest);
            out[size] = (char)byte;
            size += is_digit[byte] - (run & ending & too_short);
            run = (run + is_digit[byte]) & ~ending;
        }
        source_skip(&reader.source, next.size);

        /* Enough of an unfinished run is held back to tell later whether it is long enough. */
        size_t finished = size - MIN(run, shortest);
        digits.size = size;
        scratch_add(joined, (struct bytes){digits.data, finished});
        buf_drop(&digits, finished);
    }
    if (digits.size >= shortest)
        scratch_add(joined, buf_bytes(&digits));
}

static size_t shortest_run(const struct unwrapper *unwrapper, const struct radix *radix)
{
    return index_shortest(unwrapper->index) * 8 / radix->bits;
}

size_t digits_shortest_run(const struct unwrapper *unwrapper)
{
    return shortest_run(unwrapper, &base64);
}

/* Searches the `joined` runs of one radix. Returns them, which is valid as long as `joined`. */
static struct stored search_radix(struct unwrapper *unwrapper, const struct radix *radix,
                                  struct scratch *joined)
{
    struct stored digits = unwrapper_read_scratch(unwrapper, joined);
    struct format_hint hint = {.encoding = encoding_named(radix->name)};
    for (unsigned shift = 0; digits.size && shift < radix->alignments; shift++)
        unwrap_speculatively(unwrapper, stored_reader_open(&digits, shift, digits.size), hint);
    return digits;
}

void search_digits(struct unwrapper *unwrapper, const struct stored *stored, struct survey *survey)
{
    AUTO(scratch) struct scratch joined = {0};
    for (struct span span = {0}; (span = survey_next(survey, MARK_DIGITS, span.end)).end;) {
        struct stored marked = stored_range(stored, span.start, span.end);
        join_runs(&marked, &base64, shortest_run(unwrapper, &base64), &joined);
    }

    struct stored digits = search_radix(unwrapper, &base64, &joined);
    for (size_t i = 0; digits.size && i < LENGTH(narrower); i++) {
        AUTO(scratch) struct scratch fewer = {0};
        join_runs(&digits, &narrower[i], shortest_run(unwrapper, &narrower[i]), &fewer);
        search_radix(unwrapper, &narrower[i], &fewer);
    }
}
