#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <openssl/evp.h>

#include "base/error.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16LE_BOM "\xff\xfe"
#define UTF16BE_BOM "\xfe\xff"

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    size_t length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (!length || length > size)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

void utf8_encode(struct buf *out, uint32_t value)
{
    int tail = value < 0x80 ? 0 : value < 0x800 ? 1 : value < 0x10000 ? 2 : 3;
    buf_char(out, (char)(tail ? (0xff80U >> tail) | value >> (6 * tail) : value));
    while (tail--)
        buf_char(out, (char)(0x80 | ((value >> (6 * tail)) & 0x3f)));
}

bool utf8_valid(struct bytes text)
{
    uint32_t unused;
    for (size_t at = 0, length; at < text.size; at += length) {
        length = utf8_decode(text.data + at, text.size - at, &unused);
        if (!length)
            return false;
    }
    return true;
}

struct bytes utf8_prefix(struct bytes text, size_t limit)
{
    if (text.size <= limit)
        return text;
    for (int i = 0; i < 3 && limit && (text.data[limit] & 0xc0) == 0x80; i++)
        limit--;
    return (struct bytes){text.data, limit};
}

/* Controls, and the characters that hide or reorder what a reader (or a model) sees. */
static bool is_deceptive(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200b || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x2069) || c == 0xfeff || c == 0xfffe ||
           c == 0xffff || (c >= 0xe0000 && c <= 0xe007f);
}

static void escape(struct buf *out, struct bytes text, bool quoted)
{
    for (size_t at = 0; at < text.size;) {
        uint32_t c = 0;
        size_t length = utf8_decode(text.data + at, text.size - at, &c);
        if (quoted && (c == '"' || c == '\\'))
            buf_char(out, '\\');
        if (!is_deceptive(c))
            buf_add(out, text.data + at, length);
        else if (c == '\n' || c == '\t' || c == '\r')
            buf_puts(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
        else if (length > 1)
            buf_printf(out, c > 0xffff ? "\\U%08x" : "\\u%04x", c);
        else
            buf_printf(out, "\\x%02x", (uint8_t)text.data[at]);
        at += MAX(length, 1);
    }
}

void text_escape(struct buf *out, struct bytes text)
{
    escape(out, text, false);
}

void text_quote(struct buf *out, struct bytes text)
{
    buf_char(out, '"');
    escape(out, text, true);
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

void text_shell_word(struct buf *out, const char *word)
{
    bool plain =
        *word &&
        !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@,")];
    buf_puts(out, plain ? "" : "'");
    for (; *word; word++)
        *word == '\'' ? buf_puts(out, "'\\''") : buf_char(out, *word);
    buf_puts(out, plain ? "" : "'");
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
        else if (!is_deceptive(c))
            buf_add(out, text.data + at, length);
        else if (c == '\n')
            buf_puts(out, "\\n");
        else if (c > 0xffff)
            buf_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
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
    if (++at >= text.size)
        return at;
    if (text.data[at] == ']') {
        while (at < text.size && text.data[at] != '\a' && text.data[at] != '\033')
            at++;
        return at + (at < text.size && text.data[at] == '\033');
    }
    char final = text.data[at] == '[' ? 0x40 : 0x30;
    at += text.data[at] == '[';
    while (at < text.size && text.data[at] >= 0x20 && text.data[at] < final)
        at++;
    return at;
}

void text_strip_terminal(struct buf *out, struct bytes text)
{
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] == '\033')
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
    enum {
        LONGEST = 40
    };
    size_t rows = strlen(a), columns = strlen(b), cost[LONGEST + 1][LONGEST + 1];
    if (rows > LONGEST || columns > LONGEST)
        return SIZE_MAX;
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
    if (strlen(suggestion->typed) >= 3 && strcasestr(candidate, suggestion->typed))
        distance = MIN(distance, 2);
    if (distance <= 1 + strlen(candidate) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
