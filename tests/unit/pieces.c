/*
 * The sieve and the matcher find every piece that a plain search finds, in data of every kind: random, of few
 * letters, periodic, and with many repeats.
 */
#include "matching.h"

#include <endian.h>

#include "base/file.h"

enum texture {
    RANDOM,
    FEW_LETTERS,
    PERIODIC,
    RUNS,
    REPEATS,
    TEXTURE_COUNT
};

static void draw_texture(struct buf *out, size_t size, enum texture texture)
{
    size_t end = out->size + size, letters = 2 + draw(3), period = 1 + draw(70);
    while (out->size < end) {
        bool has_history = out->size > 70 * period;
        if (texture == FEW_LETTERS) {
            buf_char(out, (char)draw(letters));
        } else if (texture == PERIODIC && has_history && draw(200)) {
            buf_char(out, out->data[out->size - period]);
        } else if (texture == RUNS && has_history && draw(20 * letters * letters)) {
            buf_char(out, out->data[out->size - 1]);
        } else if (texture == REPEATS && has_history && draw(40)) {
            buf_char(out, out->data[out->size - ANCHOR * (1 + period % 4)]);
        } else {
            draw_bytes(out, 1);
        }
    }
}

/* Appends random bytes and parts of `source`, mostly of about `length` bytes. The first and the last are such
 * parts.
 */
static void draw_input(struct buf *out, struct bytes source, size_t length)
{
    for (size_t parts = 1 + draw(12); parts--;) {
        size_t size = length - 1 + draw(draw(4) ? 3 : 300), last = source.size - size;
        size_t starts[] = {0, last, draw(last), draw(last)};
        buf_add(out, source.data + starts[draw(LENGTH(starts))], size);
        if (parts)
            draw_bytes(out, draw(2) ? draw(3000) : draw(3));
    }
}

static bool is_in(struct bytes source, const char *wanted, size_t size)
{
    return memmem(source.data, source.size, wanted, size);
}

static bool has_offset(const spans *list, uint64_t offset)
{
    vec_each(span, list)
        if (span->start <= offset && offset < span->end)
            return true;
    return false;
}

static void check_sieve(struct bytes source, size_t length)
{
    AUTO(sieve) struct sieve sieve = sieve_for(source.size, length);
    AUTO(buf) struct buf input = {0};
    spans starts = {0};
    sieve_add(&sieve, source);
    draw_input(&input, source, length);

    sieve_find(&sieve, buf_bytes(&input), 0, &starts);
    for (size_t at = 0; at + length <= input.size; at++)
        CHECK(has_offset(&starts, at) || !is_in(source, input.data + at, length));
    free(starts.at);
}

/* A sieve that let everything pass would be right too, and useless. */
static void check_sieve_rules_out(void)
{
    AUTO(buf) struct buf source = {0};
    AUTO(buf) struct buf input = {0};
    draw_bytes(&source, 200000);
    draw_bytes(&input, 200000);
    AUTO(sieve) struct sieve sieve = sieve_for(source.size, PIECE - 1);
    spans starts = {0};
    sieve_add(&sieve, buf_bytes(&source));
    sieve_find(&sieve, buf_bytes(&input), 0, &starts);

    uint64_t passed = 0;
    vec_each(span, &starts)
        passed += span->end - span->start;
    CHECK(passed < input.size / 100);
    free(starts.at);
}

static struct original *original_of(struct bytes source)
{
    struct original *original = NEW(struct original);
    *original = (struct original){.fd = file_scratch(NULL), .size = source.size};
    CHECK(fd_write(original->fd, source.data, source.size) == 0);
    return original;
}

/* ks-claims(5) promises every piece, unless it is padding but for up to 4 bytes at each end. */
static bool is_promised(const char *piece)
{
    for (size_t i = 4; i + 4 < PIECE - 4; i++)
        if (piece[i] != piece[i + 4])
            return true;
    return false;
}

/* Searches for the piece at `start` between other bytes. */
static void check_piece(struct anchor_index *index, struct bytes source, size_t start)
{
    if (!is_promised(source.data + start))
        return;

    AUTO(buf) struct buf input = {0};
    draw_bytes(&input, draw(2) * draw(3000));
    buf_add(&input, source.data + start, PIECE);
    draw_bytes(&input, draw(4) ? 600 + draw(600) : draw(100));
    CHECK(found_in(index, buf_bytes(&input)) > 0);
}

static void check_matcher(struct bytes source)
{
    struct original *original = original_of(source);
    struct anchor_index *index = index_new(original);
    check_piece(index, source, 0);
    check_piece(index, source, source.size - PIECE);
    for (int i = 0; i < 100; i++)
        check_piece(index, source, draw(source.size - PIECE));
    index_free(index);
    original_free(original);
}

/* The index is built from reads and parts whose sizes are powers of two, and pieces lie across their ends. */
static void check_boundaries(void)
{
    AUTO(buf) struct buf source = {0};
    draw_bytes(&source, 4 * MIB + 1000);
    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);

    for (size_t boundary = KIB; boundary < source.size; boundary *= 2)
        for (size_t before = 0; before <= PIECE; before++)
            check_piece(index, buf_bytes(&source), boundary - before);
    index_free(index);
    original_free(original);
}

/* Appends `count` different anchors with one hash. A first word that equals its key hides the second. */
static void add_colliding(struct buf *source, size_t count)
{
    uint64_t words[ANCHOR / sizeof(uint64_t)] = {HASH_KEY_0, 0, 1, 2},
                            hash = hash_anchor((const char *)words);
    while (count--) {
        words[1] = source->size;
        CHECK(hash_anchor((const char *)words) == hash);
        buf_add(source, words, ANCHOR);
    }
}

/* An anchor that has the same tag and slot as many others must still be indexed. */
static void check_collision(void)
{
    AUTO(buf) struct buf source = {0};
    add_colliding(&source, 100);
    draw_bytes(&source, PIECE);
    size_t start = source.size - ANCHOR / 2;
    add_colliding(&source, 1);
    draw_bytes(&source, PIECE);

    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);
    CHECK(!original->problem);
    check_piece(index, buf_bytes(&source), start);
    index_free(index);
    original_free(original);
}

static void check_too_many_collisions(void)
{
    AUTO(buf) struct buf source = {0};
    add_colliding(&source, 1000);
    struct original *original = original_of(buf_bytes(&source));
    index_free(index_new(original));
    CHECK(original->problem);
    original_free(original);
}

/* Indexes `source` without a problem, and finds pieces all over it. */
static void check_indexed_in_full(struct bytes source)
{
    struct original *original = original_of(source);
    index_free(index_new(original));
    CHECK(!original->problem);
    original_free(original);
    check_matcher(source);
}

/* Small big-endian numbers differ only in the top byte of each word. */
static void check_array_of_numbers(void)
{
    AUTO(buf) struct buf source = {0};
    while (source.size < 4 * MIB) {
        uint64_t word = htobe64(draw(256));
        buf_add(&source, &word, sizeof(word));
    }
    check_indexed_in_full(buf_bytes(&source));
}

/* Each regular anchor is in a run of its own, as in an enlarged image, and brings two edge anchors. */
static void check_nothing_but_runs(void)
{
    AUTO(buf) struct buf source = {0};
    while (source.size < MIB) {
        draw_bytes(&source, PADDING_PERIOD);
        for (size_t i = PADDING_PERIOD; i < ANCHOR; i++)
            buf_char(&source, source.data[source.size - PADDING_PERIOD]);
    }
    check_indexed_in_full(buf_bytes(&source));
}

/* The piece begins with zeros, and comes after many more of them. */
static void check_piece_after_padding(void)
{
    static const char zeros[4 * PADDING_PIECE];
    AUTO(buf) struct buf source = {0};
    buf_add(&source, zeros, PIECE + PIECE);
    draw_bytes(&source, ANCHOR - 1);
    size_t start = source.size;
    buf_add(&source, zeros, ANCHOR / 2);
    draw_bytes(&source, 2 * PIECE);
    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);

    /* It starts one byte before an anchor, so that it has no second one. */
    for (size_t count = ANCHOR; count < sizeof(zeros); count++) {
        AUTO(buf) struct buf input = {0};
        buf_add(&input, zeros, count);
        buf_add(&input, source.data + start, PIECE);
        CHECK(found_in(index, buf_bytes(&input)) > 0);
    }
    index_free(index);
    original_free(original);
}

/* A long run of zeros matches only if the source has PADDING_PIECE of them. */
static void check_long_padding(void)
{
    static const char zeros[20 * PADDING_PIECE];
    for (size_t size = PADDING_PIECE - ANCHOR; size <= PADDING_PIECE + ANCHOR; size += ANCHOR) {
        AUTO(buf) struct buf source = {0};
        buf_puts(&source, "a line of thirty-two characters\n");
        buf_add(&source, zeros, size);
        buf_puts(&source, "the end");

        struct original *original = original_of(buf_bytes(&source));
        struct anchor_index *index = index_new(original);
        CHECK((found_in(index, (struct bytes){zeros, sizeof(zeros)}) > 0) == (size >= PADDING_PIECE));
        index_free(index);
        original_free(original);
    }
}

/* Every piece is tried, in a source with so many runs that most of their anchors are left out. */
static void check_pieces_with_padding(void)
{
    static const char patterns[][4] = {{0, 0, 0, 0}, {0, 0, 0, 0}, {' ', 0, ' ', 0}, {1, 2, 3, 4}};
    AUTO(buf) struct buf source = {0};
    draw_bytes(&source, 120 * KIB);
    size_t first = source.size;
    while (source.size < first + 16 * KIB) {
        const char *pattern = patterns[draw(LENGTH(patterns))];
        for (size_t i = 0, size = ANCHOR + draw(100); i < size; i++)
            buf_char(&source, pattern[i % 4]);
        draw_bytes(&source, draw(40));
    }

    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);
    for (size_t start = first; start + PIECE <= source.size; start++)
        check_piece(index, buf_bytes(&source), start);
    index_free(index);
    original_free(original);
}

/* Many runs begin alike. Only the bytes before and the length tell a piece from a header that resembles one.
 */
static void check_repeated_edge(void)
{
    static const char edge[EDGE_CONTEXT + 40] = {0, 0, 0, 0, 1};
    AUTO(buf) struct buf source = {0};
    for (int i = 0; i < 10 * COPY_LIMIT; i++) {
        draw_bytes(&source, 30 + draw(30));
        buf_add(&source, edge, sizeof(edge));
    }

    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);
    CHECK(found_in(index, (struct bytes){edge, sizeof(edge)}) == 0);
    for (size_t start = source.size - KIB; start + PIECE <= source.size; start++)
        check_piece(index, buf_bytes(&source), start);
    index_free(index);
    original_free(original);
}

static void check_long_padding_after_short(void)
{
    static const char zeros[PADDING_PIECE];
    AUTO(buf) struct buf source = {0};
    for (int i = 0; i < 2 * COPY_LIMIT; i++) {
        buf_add(&source, zeros, PIECE);
        buf_puts(&source, "between");
    }
    buf_add(&source, zeros, sizeof(zeros));

    struct original *original = original_of(buf_bytes(&source));
    struct anchor_index *index = index_new(original);
    CHECK(found_in(index, (struct bytes){zeros, sizeof(zeros)}) > 0);
    CHECK(found_in(index, (struct bytes){zeros, sizeof(zeros) - 1}) == 0);
    index_free(index);
    original_free(original);
}

int main(void)
{
    /* These are the stretches of a folded original, of a plain one, and of originals of 1 GB and 10 GB. */
    static const size_t lengths[] = {39, 63, 159, 1311};
    for (size_t round = 0; round < 60; round++) {
        AUTO(buf) struct buf source = {0};
        draw_texture(&source, 6000 + draw(20000), round % TEXTURE_COUNT);
        check_sieve(buf_bytes(&source), lengths[round % LENGTH(lengths)]);
        check_sieve(buf_bytes(&source), 32 + draw(300));
        check_matcher(buf_bytes(&source));
    }

    /* In a long run, all keys tie. */
    static const char zeros[5000];
    for (size_t i = 0; i < LENGTH(lengths); i++)
        check_sieve((struct bytes){zeros, sizeof(zeros)}, lengths[i]);

    check_sieve_rules_out();
    check_boundaries();
    check_collision();
    check_too_many_collisions();
    check_array_of_numbers();
    check_nothing_but_runs();
    check_piece_after_padding();
    check_long_padding();
    check_pieces_with_padding();
    check_repeated_edge();
    check_long_padding_after_short();
    return 0;
}
