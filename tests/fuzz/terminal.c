/*
 * The filter for a replay's output. The input's first byte chooses the mode, and its second the sizes of the
 * pieces. What comes out must be the same however it is split, and must fit a grammar of harmless output that
 * shares no code with the filter. What fits already must come out unchanged.
 */
#include "tests/fuzz/fuzz.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "run/replay/terminal_filter.h"

#define LONGEST_PIECE 9

/* An attribute is a whole colour, or any number up to 255 but 11, 12, 38 and 48, or a list with colons. */
#define ANY "[0-9:]*"
#define SMALL "(?!0*1[12][:;m])0*(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])?"
#define ATTRIBUTE \
    "(?>0*[34]8;0*(?:5;" ANY "|2;" ANY ";" ANY ";" ANY ")|(?!0*[34]8[;m])" SMALL "(?::" ANY ")?)"
#define IN_LINE \
    "[^\\x00-\\x1f\\x7f-\\x9f]|[\\n\\r\\t\\x08]|\\e\\(B|\\e\\[[0-9:;]*[KG]|\\e\\[" ATTRIBUTE \
    "(?:;" ATTRIBUTE ")*+m"
#define ON_SCREEN \
    "\\a|\\e[78M=>]|\\e\\[[0-9:;]*[A-FHJLMPSTX@dfr]|\\e\\[(?:4|\\?(?:1|7|12|25|47|1047|1049|2004))[hl]"

enum grammar {
    HARMLESS_IN_LINE,
    HARMLESS_ON_SCREEN,
    EVERYDAY,
};

/* Text that is not UTF-8 fits none. */
static bool fits(enum grammar grammar, struct bytes text)
{
    static const char *const patterns[] = {
        [HARMLESS_IN_LINE] = "(?:" IN_LINE ")*+\\z",
        [HARMLESS_ON_SCREEN] = "(?:" IN_LINE "|" ON_SCREEN ")*+\\z",
        [EVERYDAY] = "(?:[ -~\\n\\t\\xa0-\\x{5ff}]|\\e\\[(?:[0-9]|[349][0-7]|[34]8;5;[0-9]{1,2})?m)*+\\z",
    };
    static pcre2_code *compiled[LENGTH(patterns)];
    static pcre2_match_data *match;

    match = match ?: pcre2_match_data_create(1, NULL);
    if (!compiled[grammar])
        compiled[grammar] = pcre2_compile((PCRE2_SPTR)patterns[grammar], PCRE2_ZERO_TERMINATED,
                                          PCRE2_UTF | PCRE2_ANCHORED, &(int){0}, &(PCRE2_SIZE){0}, NULL);
    CHECK(compiled[grammar]);
    return pcre2_match(compiled[grammar], (PCRE2_SPTR)(text.data ?: ""), text.size, 0, 0, match, NULL) >= 0;
}

/* An empty buffer has no memory. */
static bool has_bytes(const struct buf *buffer, struct bytes text)
{
    return buffer->data && text.data ? bytes_equal(buf_bytes(buffer), text) : !buffer->size && !text.size;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    if (size < 2)
        return 0;

    bool full_screen = data[0] & 1;
    enum grammar harmless = full_screen ? HARMLESS_ON_SCREEN : HARMLESS_IN_LINE;
    struct bytes text = {data + 2, size - 2};
    AUTO(terminal_filter) struct terminal_filter filter = {.full_screen = full_screen};
    AUTO(buf) struct buf whole = {0};
    AUTO(buf) struct buf joined = {0};

    terminal_filter_add(&filter, text, true, &whole);
    CHECK(fits(harmless, buf_bytes(&whole)));
    CHECK(!fits(EVERYDAY, text) || has_bytes(&whole, text));

    /* Another stream may reach the terminal between two pieces, so each must be harmless alone. */
    draw_from((uint8_t)data[1]);
    for (size_t at = 0, length; at < text.size; at += length) {
        AUTO(buf) struct buf piece = {0};

        length = 1 + draw(LONGEST_PIECE);
        length = MIN(length, text.size - at);
        terminal_filter_add(&filter, (struct bytes){text.data + at, length}, false, &piece);
        CHECK(fits(harmless, buf_bytes(&piece)));
        buf_add(&joined, piece.data, piece.size);
    }
    terminal_filter_add(&filter, (struct bytes){0}, true, &joined);
    CHECK(has_bytes(&whole, buf_bytes(&joined)));
    return 0;
}
