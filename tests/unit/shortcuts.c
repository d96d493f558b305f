/* Each fast path of the content search agrees with a plain reference on random input. */
#include "check.h"

#include "base/file.h"
#include "content/match/folded.h"
#include "content/match/folded_scan.h"
#include "content/match/statistics.h"
#include "content/match/survey.h"

/* Appends letters or random bytes, with one fragment of an escape, a quote or a space in about `spacing`. */
static void draw_text(struct buf *out, size_t size, size_t spacing)
{
    static const char *const fragments[] = {
        "\\", "\\\\",         "%", "%25", "25", "%5c", "5c", "&",  "&amp;", "amp;", "&#",      "37;",
        "n",  "x4",           "1", "'",   "''", "\"",  " ",  "\n", "+",     "u00",  "\\ud83d", "\\ude00",
        "%2", "            ",
    };
    bool binary = draw(2);
    for (size_t end = out->size + size; out->size < end;) {
        if (draw(spacing)) {
            buf_char(out, (char)(binary ? draw(256) : 'g' + draw(20)));
            continue;
        }
        for (size_t count = 1 + draw(8); count--;)
            buf_puts(out, fragments[draw(LENGTH(fragments))]);
    }
}

/* Gives its bytes in parts of random sizes. */
struct trickle {
    struct source source;
    struct bytes rest;
};

static ssize_t pull_trickle(struct source *source, char *data, size_t size)
{
    struct trickle *trickle = CONTAINER_OF(source, struct trickle, source);
    size_t wanted = 1 + draw(draw(2) ? 40 : 4000), count = MIN(wanted, trickle->rest.size);
    memcpy(data, trickle->rest.data, count);
    trickle->rest = (struct bytes){trickle->rest.data + count, trickle->rest.size - count};
    return (ssize_t)count;
}

/* Offers the step only its lookahead, so that it goes byte by byte and never uses vectors. */
static void unescape_once(struct buf *text)
{
    struct buf out = {0};
    for (size_t at = 0; at < text->size;) {
        size_t size = MIN(text->size - at, DECODER_LOOKAHEAD);
        struct decoding decoding = {
            .in = {text->data + at, size}, .out = buf_reserve(&out, PIECE), .room = PIECE};
        step_any_escape(&decoding);
        at += size - decoding.in.size;
        out.size += decoding.written;
    }
    buf_cleanup(text);
    *text = out;
}

static void check_unescaping(struct bytes text)
{
    AUTO(buf) struct buf expected = {0};
    AUTO(buf) struct buf actual = {0};
    buf_add(&expected, text.data, text.size);
    for (int level = 0; level < UNESCAPING_DEPTH; level++)
        unescape_once(&expected);

    struct trickle trickle = {.source = {.pull = pull_trickle}, .rest = text};
    AUTO(source) struct source *unescaped = unescaping_open(&trickle.source);
    for (struct bytes next; source_next_piece(unescaped, &next);)
        buf_add(&actual, next.data, next.size);
    CHECK(bytes_equal(buf_bytes(&actual), buf_bytes(&expected)));
    source_free(&trickle.source);
}

static void fold_plainly(struct bytes text, struct buf *kept, struct buf *gaps)
{
    size_t dropped = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        bool doubled = (c == '"' || c == '\'') && kept->size && kept->data[kept->size - 1] == c;
        if (!c || strchr(" \t\n\r+\\", c) || doubled) {
            dropped++;
            continue;
        }
        buf_char(kept, c);
        buf_char(gaps, (char)MIN(dropped, UINT8_MAX));
        dropped = 0;
    }
}

static void check_folding(struct bytes text, bool with_gaps)
{
    AUTO(buf) struct buf expected = {0};
    AUTO(buf) struct buf expected_gaps = {0};
    AUTO(buf) struct buf kept = {0};
    AUTO(buf) struct buf gaps = {0};
    struct fold_state state = {0};
    fold_plainly(text, &expected, &expected_gaps);

    for (size_t at = 0, size; at < text.size; at += size) {
        size = 1 + draw(MIN(text.size - at, 1000));
        fold(&state, (struct bytes){text.data + at, size}, &kept, with_gaps ? &gaps : NULL);
    }
    CHECK(bytes_equal(buf_bytes(&kept), buf_bytes(&expected)));
    CHECK(!with_gaps || bytes_equal(buf_bytes(&gaps), buf_bytes(&expected_gaps)));
}

static void check_histogram(struct bytes data)
{
    struct byte_histogram histogram = {0}, expected = {.total = data.size};
    histogram_add(&histogram, data);
    for (size_t i = 0; i < data.size; i++)
        expected.counts[(uint8_t)data.data[i]]++;
    CHECK(memcmp(&histogram, &expected, sizeof(expected)) == 0);
}

/* Appends what deserves `mark`, and no more than it takes. Returns how many bytes must be marked. */
static size_t draw_marked(struct buf *out, enum survey_mark mark, size_t shortest_digits)
{
    static const char *const signatures[] = {"\x1f\x8b\x08", "\x78\xda", "PK\3\4",
                                             "BZh",          "\r\n\r\n", "\x28\xb5\x2f\xfd"};
    static const char *const characters[] = {
        " ", "~", "\t", "\n", "\xc3\xa9", "\xe2\x82\xac", "\xf0\x9f\x98\x80"};
    static const char digits[] = "AZaz09+/-_\r\n";
    size_t start = out->size;

    if (mark == MARK_SIGNATURE)
        buf_puts(out, signatures[draw(LENGTH(signatures))]);
    while (mark == MARK_DIGITS && out->size - start < shortest_digits)
        buf_char(out, digits[draw(sizeof(digits) - 1)]);
    while (mark == MARK_TEXT && out->size - start < SURVEY_TEXT_RUN)
        buf_puts(out, characters[draw(LENGTH(characters))]);
    return mark == MARK_SIGNATURE ? 1 : out->size - start;
}

static void check_survey(enum survey_mark mark, size_t shortest_digits, size_t size)
{
    AUTO(buf) struct buf data = {0};
    spans planted = {0};
    /* Each lies across or near a multiple of 8 KB, where a block, a read or a part may end. */
    for (size_t boundary = 8 * KIB; boundary <= size; boundary += 8 * KIB) {
        draw_bytes(&data, boundary - data.size - draw(60));
        size_t start = data.size, length = draw_marked(&data, mark, shortest_digits);
        vec_push(&planted, (struct span){start, start + length});
    }
    if (mark == MARK_SIGNATURE)
        draw_bytes(&data, 10);

    AUTO(scratch) struct scratch scratch = {0};
    scratch_add(&scratch, buf_bytes(&data));
    struct stored stored = scratch_stored(&scratch);
    AUTO(survey) struct survey *survey = survey_begin(&stored, shortest_digits);
    vec_each(span, &planted) {
        struct span found = survey_next(survey, mark, span->start);
        CHECK(found.start == span->start && found.end >= span->end);
    }

    uint64_t marked = 0;
    for (struct span span = {0}; (span = survey_next(survey, mark, span.end)).end;)
        marked += span.end - span.start;
    CHECK(shortest_digits < 32 || marked < data.size * 3 / 4);
    free(planted.at);
}

static bool may_match(const struct original *original, struct bytes text)
{
    AUTO(buf) struct buf around = {0};
    draw_bytes(&around, 1000);
    buf_add(&around, text.data, text.size);
    draw_bytes(&around, 1000);
    return folded_scan_may_match(original, buf_bytes(&around));
}

/* The first file is divided among two parts at 8 MB, and the second is short. */
static void check_folded_scan(void)
{
    static const char secret[] = "pass word: hunter2\n", folded_secret[] = "password:hunter2";
    AUTO(buf) struct buf source = {0};
    AUTO(buf) struct buf folded = {0};
    AUTO(buf) struct buf gaps = {0};
    const size_t zeros = 8 * MIB - 2000;
    memset(buf_reserve(&source, zeros), 0, zeros);
    source.size = zeros;

    draw_text(&source, 4000, 100);
    buf_add(&folded, source.data + zeros, source.size - zeros);
    for (int level = 0; level < UNESCAPING_DEPTH; level++)
        unescape_once(&folded);
    AUTO(buf) struct buf kept = {0};
    fold_plainly(buf_bytes(&folded), &kept, &gaps);

    struct original *original = NEW(struct original);
    vec_push(&original->files, (struct original_file){.size = source.size});
    vec_push(&original->files, (struct original_file){.offset = source.size, .size = strlen(secret)});
    buf_puts(&source, secret);
    original->fd = file_scratch(NULL);
    original->size = source.size;
    CHECK(fd_write(original->fd, source.data, source.size) == 0);

    /* These are the shortest matches that the index is sure to find, and they overlap to cover every offset.
     */
    const size_t length = ANCHOR + FOLDED_STRIDE - 1;
    for (size_t at = kept.size / 2 - 200; at < kept.size / 2 + 400; at += FOLDED_STRIDE + 1)
        CHECK(may_match(original, (struct bytes){kept.data + at, length}));
    CHECK(may_match(original, (struct bytes){kept.data + kept.size - length, length}));
    CHECK(may_match(original, bytes_of(folded_secret)));
    CHECK(!may_match(original, bytes_of("a text of which the original has nothing at all")));
    original_free(original);
}

int main(void)
{
    static const size_t spacings[] = {1, 5, 100, 1000};
    for (size_t round = 0; round < 400; round++) {
        AUTO(buf) struct buf text = {0};
        draw_text(&text, 1 + draw(20000), spacings[round % LENGTH(spacings)]);
        check_unescaping(buf_bytes(&text));
        check_folding(buf_bytes(&text), true);
        check_folding(buf_bytes(&text), false);
        check_histogram(buf_bytes(&text));
    }

    for (size_t shortest = 1; shortest <= 52; shortest++)
        check_survey(MARK_DIGITS, shortest, 256 * KIB);
    check_survey(MARK_DIGITS, 31, 3 * MIB);
    check_survey(MARK_TEXT, 52, 3 * MIB);
    check_survey(MARK_SIGNATURE, 52, 3 * MIB);
    check_folded_scan();
    return 0;
}
