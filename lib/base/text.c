/*
 * UTF-8, the escaping of recorded text for terminals, shells, JSON and HTML, the reading of text files, and
 * suggestions for mistyped words.
 */
#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <openssl/evp.h>

#include "base/error.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16LE_BOM "\xff\xfe"
#define UTF16BE_BOM "\xfe\xff"

#define LAST_CODE_POINT 0x10ffff
#define FIRST_SUPPLEMENTARY 0x10000 /* the first code point that needs two UTF-16 surrogates */
#define FIRST_HIGH_SURROGATE 0xd800
#define FIRST_LOW_SURROGATE 0xdc00
#define LAST_SURROGATE 0xdfff

#define ESC '\033'

#define EDIT_DISTANCE_MAX_LENGTH 40
/*
 * A typed word of this length that is part of a candidate counts as being at most SUBSTRING_DISTANCE from it.
 */
#define SHORTEST_SUBSTRING 3
#define SUBSTRING_DISTANCE 2

/* The smallest code point that needs each length in UTF-8. A longer encoding than needed is invalid. */
static const uint32_t utf8_minimum[UTF8_MAX_LENGTH + 1] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

static bool is_continuation_byte(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the multibyte sequence that begins with `lead`, or 0 if none does. */
static size_t multibyte_length(uint8_t lead)
{
    if ((lead & 0xe0) == 0xc0)
        return 2;
    if ((lead & 0xf0) == 0xe0)
        return 3;
    if ((lead & 0xf8) == 0xf0)
        return 4;
    return 0;
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }

    size_t length = multibyte_length(lead);
    if (!length || length > size)
        return 0;

    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation_byte(text[i]))
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }

    bool is_surrogate = value >= FIRST_HIGH_SURROGATE && value <= LAST_SURROGATE;
    if (value < utf8_minimum[length] || value > LAST_CODE_POINT || is_surrogate)
        return 0;
    *code_point = value;
    return length;
}

void utf8_encode(struct buf *out, uint32_t value)
{
    static const uint8_t lead_bits[UTF8_MAX_LENGTH + 1] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    int length = UTF8_MAX_LENGTH;
    while (value < utf8_minimum[length])
        length--;

    int shift = 6 * (length - 1);
    buf_char(out, (char)(lead_bits[length] | value >> shift));
    for (shift -= 6; shift >= 0; shift -= 6)
        buf_char(out, (char)(0x80 | ((value >> shift) & 0x3f)));
}

/* Most text is ASCII, which can be checked a machine word at a time. */
static bool starts_with_ascii_word(struct bytes text)
{
    const uint64_t high_bits = 0x8080808080808080U;
    uint64_t word;

    if (text.size < sizeof(word))
        return false;
    memcpy(&word, text.data, sizeof(word));
    return !(word & high_bits);
}

bool utf8_valid(struct bytes text)
{
    uint32_t unused;
    for (size_t at = 0, length; at < text.size; at += length) {
        struct bytes rest = {text.data + at, text.size - at};

        length = starts_with_ascii_word(rest) ? sizeof(uint64_t) : utf8_decode(rest.data, rest.size, &unused);
        if (!length)
            return false;
    }
    return true;
}

struct bytes utf8_prefix(struct bytes text, size_t limit)
{
    if (text.size <= limit)
        return text;
    for (int i = 0; i < UTF8_MAX_LENGTH - 1 && limit && is_continuation_byte(text.data[limit]); i++)
        limit--;
    return (struct bytes){text.data, limit};
}

void text_abridge(struct buf *out, struct bytes text, size_t limit)
{
    struct bytes shown = utf8_prefix(text, limit);

    buf_add(out, shown.data, shown.size);
    if (shown.size < text.size)
        buf_puts(out, "...");
}

/*
 * Whether `c` is a control character, or one that hides or reorders what a person or a language model reads.
 */
static bool needs_escape(uint32_t c)
{
    if (c < 0x7f)
        return c < 0x20;

    switch (c) {
    case 0x7f ... 0x9f:       /* DEL and the C1 controls */
    case 0x61c:               /* Arabic letter mark */
    case 0x200b:              /* zero-width space */
    case 0x200e ... 0x200f:   /* left-to-right and right-to-left marks */
    case 0x2028 ... 0x202e:   /* line and paragraph separators, bidirectional embeddings and overrides */
    case 0x2060 ... 0x2069:   /* word joiner, invisible operators, bidirectional isolates */
    case 0xfeff:              /* byte order mark */
    case 0xfffe ... 0xffff:   /* noncharacters */
    case 0xe0000 ... 0xe007f: /* tag characters, which are invisible copies of ASCII */
        return true;
    default:
        return false;
    }
}

enum escape_context {
    UNQUOTED,
    IN_DOUBLE_QUOTES,
};

static void escape(struct buf *out, struct bytes text, enum escape_context context)
{
    for (size_t at = 0; at < text.size;) {
        uint32_t c = 0; /* An invalid byte leaves this at 0, and is escaped as a control character is. */
        size_t length = utf8_decode(text.data + at, text.size - at, &c);
        if (context == IN_DOUBLE_QUOTES && (c == '"' || c == '\\'))
            buf_char(out, '\\');

        if (!needs_escape(c))
            buf_add(out, text.data + at, length);
        else if (c == '\n')
            buf_puts(out, "\\n");
        else if (c == '\t')
            buf_puts(out, "\\t");
        else if (c == '\r')
            buf_puts(out, "\\r");
        else if (length > 1)
            buf_printf(out, c >= FIRST_SUPPLEMENTARY ? "\\U%08x" : "\\u%04x", c);
        else
            buf_printf(out, "\\x%02x", (uint8_t)text.data[at]);
        at += MAX(length, 1);
    }
}

void text_escape(struct buf *out, struct bytes text)
{
    escape(out, text, UNQUOTED);
}

void text_quote(struct buf *out, struct bytes text)
{
    buf_char(out, '"');
    escape(out, text, IN_DOUBLE_QUOTES);
    buf_char(out, '"');
}

void text_word(struct buf *out, const char *word)
{
    const char *end = word;
    while (isalnum((uint8_t)*end) || (*end && strchr("/._-+=:,@%^~[]", *end)))
        end++;
    if (*word && !*end)
        buf_add(out, word, (size_t)(end - word));
    else
        text_quote(out, bytes_of(word));
}

void text_single_quote(struct buf *out, const char *word)
{
    buf_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_puts(out, "'\\''");
        else
            buf_char(out, *word);
    }
    buf_char(out, '\'');
}

void text_shell_word(struct buf *out, const char *word)
{
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@,";
    if (*word && strspn(word, safe) == strlen(word))
        buf_puts(out, word);
    else
        text_single_quote(out, word);
}

void text_words(struct buf *out, struct bytes list)
{
    list_each(word, list) {
        if (word != list.data)
            buf_char(out, ' ');
        text_word(out, word);
    }
}

void text_json(struct buf *out, struct bytes text)
{
    buf_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        uint32_t c = 0;
        size_t length = utf8_decode(text.data + at, text.size - at, &c);
        if (c == '"' || c == '\\')
            buf_char(out, '\\');

        if (!length)
            buf_puts(out, "\\ufffd");
        else if (!needs_escape(c))
            buf_add(out, text.data + at, length);
        else if (c == '\n')
            buf_puts(out, "\\n");
        else if (c >= FIRST_SUPPLEMENTARY)
            buf_printf(out, "\\u%04x\\u%04x", FIRST_HIGH_SURROGATE + ((c - FIRST_SUPPLEMENTARY) >> 10),
                       FIRST_LOW_SURROGATE + (c & 0x3ff));
        else
            buf_printf(out, "\\u%04x", c);
        at += MAX(length, 1);
    }
    buf_char(out, '"');
}

void text_markup(struct buf *out, struct bytes text)
{
    AUTO(buf) struct buf escaped = {0};
    text_escape(&escaped, text);
    for (size_t i = 0; i < escaped.size; i++) {
        if (strchr("<>&\"'", escaped.data[i]))
            buf_printf(out, "&#%d;", escaped.data[i]);
        else
            buf_char(out, escaped.data[i]);
    }
}

void text_base64(struct buf *out, struct bytes data)
{
    uint8_t *end = (uint8_t *)buf_reserve(out, data.size / 3 * 4 + 5);
    out->size += (size_t)EVP_EncodeBlock(end, (const uint8_t *)data.data, (int)data.size);
}

size_t text_skip_sequence(struct bytes text, size_t at)
{
    at++;
    if (at >= text.size)
        return at;

    /* An operating system command, such as one that sets the title, ends with BEL or with ESC and a
     * backslash. */
    if (text.data[at] == ']') {
        while (at < text.size && text.data[at] != '\a' && text.data[at] != ESC)
            at++;
        return at < text.size && text.data[at] == ESC ? at + 1 : at;
    }

    /* Any other sequence ends at its final byte. In a control sequence (ESC [), digits are parameters. */
    char lowest_final_byte = '0';
    if (text.data[at] == '[') {
        lowest_final_byte = '@';
        at++;
    }
    while (at < text.size && text.data[at] >= ' ' && text.data[at] < lowest_final_byte)
        at++;
    return at;
}

void text_strip_terminal(struct buf *out, struct bytes text)
{
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] == ESC)
            at = text_skip_sequence(text, at);
        else if (text.data[at] != '\r')
            buf_char(out, text.data[at]);
    }
}

static bool has_prefix(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* `text` begins with a byte order mark, from which iconv takes the byte order. */
static int utf16_to_utf8(struct buf *out, struct bytes text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return fail_errno("cannot convert from UTF-16");

    /* Two bytes of UTF-16 become at most three of UTF-8. */
    size_t from_left = text.size, to_left = text.size / 2 * 3;
    char *from = (char *)text.data, *to = buf_reserve(out, to_left);
    int error = iconv(converter, &from, &from_left, &to, &to_left) == (size_t)-1 ? errno : 0;
    iconv_close(converter);
    out->size = (size_t)(to - out->data);

    size_t offset = text.size - from_left;
    if (error == EINVAL)
        return fail("the UTF-16 text is cut short inside a character, at byte %zu", offset);
    if (error)
        return fail("the UTF-16 text has an invalid character (an unpaired surrogate) at byte %zu", offset);
    return 0;
}

/* Ends every line with a single LF, and drops the UTF-8 byte order marks. */
static void normalize_lines(struct buf *out, struct bytes text)
{
    bool at_line_start = true;
    for (size_t at = 0; at < text.size; at++) {
        /* Files that were joined with cat have a mark at the start of each. */
        if (at_line_start && has_prefix((struct bytes){text.data + at, text.size - at}, UTF8_BOM)) {
            at += strlen(UTF8_BOM) - 1;
            continue;
        }

        char c = text.data[at];
        at_line_start = c == '\r' || c == '\n';
        if (c != '\r')
            buf_char(out, c);
        else if (at + 1 == text.size || text.data[at + 1] != '\n')
            buf_char(out, '\n');
    }
    if (!at_line_start)
        buf_char(out, '\n');
}

int text_normalize(struct buf *out, struct bytes contents)
{
    AUTO(buf) struct buf converted = {0};
    if (has_prefix(contents, UTF16LE_BOM) || has_prefix(contents, UTF16BE_BOM)) {
        if (utf16_to_utf8(&converted, contents) < 0)
            return -1;
        contents = buf_bytes(&converted);
    }

    /* Callers read the result as a C string, and would miss whatever follows a NUL. */
    if (contents.size && memchr(contents.data, '\0', contents.size))
        return fail("this is not a text file");
    normalize_lines(out, contents);
    return 0;
}

size_t text_edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > EDIT_DISTANCE_MAX_LENGTH || columns > EDIT_DISTANCE_MAX_LENGTH)
        return SIZE_MAX;

    /* cost[i][j] is the distance between the first i bytes of `a` and the first j of `b`. */
    size_t cost[EDIT_DISTANCE_MAX_LENGTH + 1][EDIT_DISTANCE_MAX_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }

            size_t best = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = text_edit_distance(suggestion->typed, candidate);
    if (strlen(suggestion->typed) >= SHORTEST_SUBSTRING && strcasestr(candidate, suggestion->typed))
        distance = MIN(distance, SUBSTRING_DISTANCE);

    size_t max_distance = 1 + strlen(candidate) / 3;
    if (distance <= max_distance && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
