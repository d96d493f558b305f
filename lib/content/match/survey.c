/*
 * Gives each block of the input its marks.
 *
 * Runs are found by units, which are aligned groups of bytes. A run of at least 2 * unit - 1 bytes contains a
 * whole unit, and each of its bytes is less than a unit away from one that it contains. So a block is in a
 * run only if it or a neighbour has a unit of the right kind of bytes, which random data almost never has.
 */
#include "content/match/survey.h"

#include "base/pool.h"
#include "base/text.h"
#include "content/decode/vectors.h"
#include "content/match/signatures.h"

/* Blocks are larger for an input that would otherwise have more than BLOCK_LIMIT. */
#define SMALLEST_BLOCK KIB
#define BLOCK_LIMIT (8 * MIB)
/* Likewise for the parts that the jobs take. Adding no more than PART_LIMIT to a pool never waits. */
#define SMALLEST_PART MIB
#define PART_LIMIT 1024
#define READ_SIZE (128 * KIB)

#define ALL_MARKS (MARK_SIGNATURE | MARK_DIGITS | MARK_TEXT)
#define ALL_BITS ((1U << VECTOR_SIZE) - 1)

/* In UTF-8, a leading byte has up to three continuation bytes. As signed numbers, only those are below it. */
#define FIRST_LEADING_BYTE ((int8_t)0xc0)
#define CONTINUATION_LIMIT 3

struct survey {
    struct stored stored;
    size_t digit_unit; /* a power of two, up to VECTOR_SIZE */
    size_t block_size, block_count;
    uint8_t *marks;    /* of each block, without regard to its neighbours */
    struct pool *pool; /* until its jobs have been waited for */
    bool finished;
};

struct survey_job {
    struct survey *survey;
    struct span part;
};

static inline byte_vector is_line_break(byte_vector bytes)
{
    return (bytes == '\n') | (bytes == '\r');
}

/* This accepts the comma and the full stop too, which lie between the digits '+' and '/'. */
static inline bool has_unit_of_digits(byte_vector bytes, size_t unit)
{
    byte_vector lower = bytes | ('a' - 'A');
    uint64_t digits = vector_bits(((lower >= 'a') & (lower <= 'z')) | ((bytes >= '+') & (bytes <= '9')) |
                                  (bytes == '_') | is_line_break(bytes));
    if (unit == VECTOR_SIZE)
        return digits == ALL_BITS;

    for (size_t run = 1; run < unit; run *= 2)
        digits &= digits >> run;
    return digits;
}

/*
 * Checks two rules of UTF-8 on each byte and the `next` one: ASCII is not followed by a continuation byte,
 * and a leading byte is.
 */
static inline bool may_be_text(byte_vector bytes, byte_vector next)
{
    byte_vector printable = (bytes >= ' ') | (bytes == '\t') | is_line_break(bytes);
    byte_vector leading = (bytes < 0) & (bytes >= FIRST_LEADING_BYTE), continued = next < FIRST_LEADING_BYTE;
    uint64_t valid =
        vector_bits((printable & ~continued) | (leading & continued) | (bytes < FIRST_LEADING_BYTE));

    /* The byte after the last one may lie outside the run. */
    return (valid | 1U << (VECTOR_SIZE - 1)) == ALL_BITS;
}

/* Whether each character that begins in the first VECTOR_SIZE bytes of `rest` is valid UTF-8. */
static bool is_valid_unit(struct bytes rest)
{
    size_t at = 0, end = MIN(rest.size, VECTOR_SIZE);
    while (at < MIN(end, CONTINUATION_LIMIT) && (int8_t)rest.data[at] < FIRST_LEADING_BYTE)
        at++;

    uint32_t character;
    for (size_t length; at < end; at += length) {
        length = utf8_decode(rest.data + at, rest.size - at, &character);
        if (!length)
            return false;
    }
    return true;
}

/* `rest` begins with the block, and has the bytes that a signature needs after it. Zeros follow `rest`. */
static uint8_t mark_block(const struct survey *survey, struct bytes rest)
{
    size_t size = MIN(rest.size, survey->block_size), unit = survey->digit_unit;
    bool digits = false, text = false;
    for (size_t at = 0; at < size; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(rest.data + at);
        digits |= has_unit_of_digits(bytes, unit);
        if (may_be_text(bytes, vector_load(rest.data + at + 1)) && !text)
            text = is_valid_unit((struct bytes){rest.data + at, rest.size - at});
    }

    bool signature = signature_find(rest, 0, size) < size;
    return (signature ? MARK_SIGNATURE : 0) | (digits ? MARK_DIGITS : 0) | (text ? MARK_TEXT : 0);
}

static void mark_part(struct survey *survey, struct span part)
{
    size_t step = MAX(READ_SIZE, survey->block_size);
    AUTO_FREE char *data = xrealloc(NULL, step + SIGNATURE_SIZE + VECTOR_SIZE, 1);

    for (uint64_t offset = part.start; offset < part.end; offset += step) {
        ssize_t size = stored_read(&survey->stored, data, step + SIGNATURE_SIZE, offset);
        memset(data + MAX(size, 0), 0, VECTOR_SIZE);

        /* What cannot be read is left for the later steps to try. */
        for (size_t at = 0; at < MIN(step, part.end - offset); at += survey->block_size)
            survey->marks[(offset + at) / survey->block_size] =
                size < 0 ? ALL_MARKS : mark_block(survey, (struct bytes){data + at, (size_t)size - at});
    }
}

static void run_job(void *context)
{
    struct survey_job *job = context;
    mark_part(job->survey, job->part);
}

static int deliver_job(void *context, void *job)
{
    return 0;
}

static void start_jobs(struct survey *survey)
{
    uint64_t size = survey->stored.size, part_size = MAX(SMALLEST_PART, survey->block_size);
    while (size / part_size >= PART_LIMIT)
        part_size *= 2;

    survey->pool = pool_new(&(struct pool_work){.run = run_job, .deliver = deliver_job, .release = free});
    for (uint64_t start = 0; start < size; start += part_size) {
        struct survey_job job = {.survey = survey, .part = {start, MIN(start + part_size, size)}};
        pool_add(survey->pool, xmemdup(&job, sizeof(job)));
    }
}

struct survey *survey_begin(const struct stored *stored, size_t shortest_digits)
{
    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){.stored = *stored, .digit_unit = VECTOR_SIZE, .block_size = SMALLEST_BLOCK};
    while (survey->digit_unit > 1 && 2 * survey->digit_unit - 1 > shortest_digits)
        survey->digit_unit /= 2;
    while (stored->size / survey->block_size > BLOCK_LIMIT)
        survey->block_size *= 2;

    survey->block_count = (stored->size + survey->block_size - 1) / survey->block_size;
    survey->marks = xcalloc(survey->block_count + 1, 1);
    if (stored->size > SMALLEST_PART)
        start_jobs(survey);
    return survey;
}

static void finish(struct survey *survey)
{
    if (survey->pool)
        pool_flush(survey->pool);
    else
        mark_part(survey, (struct span){0, survey->stored.size});
    pool_free(TAKE(survey->pool));
    survey->finished = true;
}

static bool has_mark(const struct survey *survey, size_t block, enum survey_mark mark)
{
    uint8_t neighbours = survey->marks[block + 1] | (block ? survey->marks[block - 1] : 0);
    return (survey->marks[block] | (neighbours & ~MARK_SIGNATURE)) & mark;
}

struct span survey_next(struct survey *survey, enum survey_mark mark, uint64_t offset)
{
    if (offset >= survey->stored.size)
        return (struct span){0};
    if (!survey->finished)
        finish(survey);

    size_t first = offset / survey->block_size;
    while (first < survey->block_count && !has_mark(survey, first, mark))
        first++;

    size_t end = first;
    while (end < survey->block_count && has_mark(survey, end, mark))
        end++;
    if (first == end)
        return (struct span){0};
    return (struct span){MAX(first * survey->block_size, offset),
                         MIN(end * survey->block_size, survey->stored.size)};
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    pool_free(survey->pool);
    free(survey->marks);
    free(survey);
}
