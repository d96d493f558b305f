/* Folds text, and keeps a folded copy of the original in scratch files. */
#include "content/match/folded.h"

#include "base/file.h"
#include "content/decode/vectors.h"

/*
 * Besides white space, three bytes are dropped. A plus may be a space in a form, a backslash may be left over
 * from an escape, and a NUL may be half of a UTF-16 character. These macros take a byte or a vector.
 */
#define IS_DROPPABLE(c) \
    (((c) == ' ') | ((c) == '\t') | ((c) == '\n') | ((c) == '\r') | ((c) == '+') | ((c) == '\\') | \
     ((c) == '\0'))
/* CSV and SQL escape a quote by doubling it, so a quote is dropped after an equal one. */
#define IS_QUOTE(c) (((c) == '"') | ((c) == '\''))

/* Where fold() writes. `widths` may be NULL. */
struct fold_output {
    char *kept, *widths;
    size_t count;
};

static inline void note_dropped(struct fold_state *state, size_t count)
{
    state->dropped = (unsigned)MIN(state->dropped + count, UINT8_MAX);
}

static inline void fold_byte(struct fold_state *state, char c, struct fold_output *out)
{
    if (IS_DROPPABLE(c) || (c == state->last && IS_QUOTE(c))) {
        note_dropped(state, 1);
        return;
    }

    if (out->widths)
        out->widths[out->count] = (char)state->dropped;
    out->kept[out->count++] = c;
    *state = (struct fold_state){.last = c};
}

/* `kept` and `quotes` have one bit for each byte of `block`. Returns `kept` without the doubled quotes. */
static inline uint64_t drop_doubled_quotes(const char *block, uint64_t kept, uint64_t quotes, char last)
{
    /* Most quotes directly follow another kind of byte that is kept. */
    quotes &= ~((kept & ~quotes) << 1);
    for (; quotes; quotes &= quotes - 1) {
        int at = __builtin_ctzll(quotes);
        uint64_t earlier = kept & ((UINT64_C(1) << at) - 1);
        char previous = earlier ? block[MASK_SIZE - 1 - __builtin_clzll(earlier)] : last;
        kept ^= (uint64_t)(previous == block[at]) << at;
    }
    return kept;
}

/* Returns one bit for each of the MASK_SIZE bytes at `block`, which is set if the byte is kept. */
static inline uint64_t mask_kept(const char *block, char last)
{
    uint64_t kept = 0, quotes = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < MASK_SIZE; i += VECTOR_SIZE) {
        byte_vector bytes = vector_load(block + i);
        kept |= vector_bits(~IS_DROPPABLE(bytes)) << i;
        quotes |= vector_bits(IS_QUOTE(bytes)) << i;
    }
    return drop_doubled_quotes(block, kept, quotes, last);
}

/* Folds MASK_SIZE bytes. Each run is copied with a fixed size, so as many more bytes must follow the block.
 */
static inline void fold_block(struct fold_state *state, const char *block, struct fold_output *out)
{
    uint64_t kept = mask_kept(block, state->last);
    uint64_t firsts = kept & ~(kept << 1), lasts = kept & ~(kept >> 1);
    size_t end = 0;

    for (; firsts; firsts &= firsts - 1, lasts &= lasts - 1) {
        size_t start = (size_t)__builtin_ctzll(firsts);
        if (out->widths) {
            note_dropped(state, start - end);
            memset(out->widths + out->count, 0, MASK_SIZE);
            out->widths[out->count] = (char)state->dropped;
            state->dropped = 0;
        }

        end = (size_t)__builtin_ctzll(lasts) + 1;
        memcpy(out->kept + out->count, block + start, MASK_SIZE);
        out->count += end - start;
    }

    if (end)
        *state = (struct fold_state){.last = block[end - 1]};
    note_dropped(state, MASK_SIZE - end);
}

#ifdef __x86_64__
typedef int8_t block_vector __attribute__((vector_size(MASK_SIZE)));

/* Folds whole blocks without their widths, each with one instruction. Returns how many bytes it has taken. */
__attribute__((target("avx512bw,avx512vbmi2,popcnt"))) static size_t
fold_with_avx512(struct fold_state *state, struct bytes text, struct fold_output *out)
{
    char last = state->last, *next = out->kept;
    size_t at = 0;
    for (; text.size - at >= MASK_SIZE; at += MASK_SIZE) {
        const char *block = text.data + at;
        __m512i bytes = _mm512_loadu_si512(block);
        uint64_t kept = ~_mm512_movepi8_mask((__m512i)IS_DROPPABLE((block_vector)bytes));
        uint64_t quotes = _mm512_movepi8_mask((__m512i)IS_QUOTE((block_vector)bytes));

        kept = drop_doubled_quotes(block, kept, quotes, last);
        _mm512_storeu_si512(next, _mm512_maskz_compress_epi8(kept, bytes));
        next += __builtin_popcountll(kept);
        if (kept)
            last = block[MASK_SIZE - 1 - __builtin_clzll(kept)];
    }

    state->last = last;
    out->count = (size_t)(next - out->kept);
    return at;
}
#endif

void fold(struct fold_state *state, struct bytes text, struct buf *out, struct buf *gaps)
{
    struct fold_output output = {.kept = buf_reserve(out, text.size),
                                 .widths = gaps ? buf_reserve(gaps, text.size) : NULL};
    struct fold_state current = *state;
    size_t at = 0;

#ifdef __x86_64__
    if (!gaps && __builtin_cpu_supports("avx512vbmi2"))
        at = fold_with_avx512(&current, text, &output);
#endif
    for (; text.size - at >= MASK_SIZE + MASK_SIZE; at += MASK_SIZE)
        fold_block(&current, text.data + at, &output);
    for (; at < text.size; at++)
        fold_byte(&current, text.data[at], &output);

    *state = current;
    out->size += output.count;
    if (gaps)
        gaps->size += output.count;
}

static void fold_file(struct original *original, const struct original_file *file, struct scratch *copy,
                      struct scratch *gaps)
{
    struct stored_extent extent = {.offset = file->offset, .size = file->size};
    struct stored stored = {.fd = original->fd, .extents = &extent, .count = 1, .size = file->size};
    AUTO(stored_reader) struct stored_reader reader = stored_reader_open(&stored, 0, stored.size);
    AUTO(buf) struct buf kept = {0};
    AUTO(buf) struct buf widths = {0};
    AUTO(source) struct source *text = unescaping_open(&reader.source);
    struct fold_state state = {0};

    for (struct bytes next; (next = source_peek(text, 1)).size; source_skip(text, next.size)) {
        kept.size = widths.size = 0;
        fold(&state, next, &kept, &widths);
        scratch_add(copy, buf_bytes(&kept));
        scratch_add(gaps, buf_bytes(&widths));
    }
    if (reader.source.problem)
        original_note_unreadable(original);
}

/* Makes the scratch file the contents of `made`, which takes over its descriptor. */
static void move_scratch(struct folded *folded, struct original *made, struct scratch *scratch)
{
    struct stored stored = scratch_stored(scratch);
    made->fd = stored.fd;
    made->size = stored.size;
    scratch->opened = false;
    original_note_problem(folded->original, scratch->problem);
}

struct anchor_index *folded_index(struct folded *folded)
{
    if (folded->index)
        return folded->index;

    AUTO(scratch) struct scratch copy = {0};
    AUTO(scratch) struct scratch gaps = {0};
    folded->copy = NEW(struct original);
    folded->gaps = NEW(struct original);
    vec_each(file, &folded->original->files) {
        struct original_file made = {.offset = copy.extent.size, .name = file->name};
        fold_file(folded->original, file, &copy, &gaps);
        made.size = copy.extent.size - made.offset;
        vec_push(&folded->copy->files, made);
    }

    move_scratch(folded, folded->copy, &copy);
    move_scratch(folded, folded->gaps, &gaps);
    folded->index = index_new_folded(folded->copy, folded->gaps);
    original_note_problem(folded->original, folded->copy->problem);
    return folded->index;
}

void folded_cleanup(struct folded *folded)
{
    index_free(folded->index);
    original_free(folded->copy);
    original_free(folded->gaps);
}
