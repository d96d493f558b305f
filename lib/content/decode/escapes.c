/* Undoes the escapes of JSON and C strings, URLs and forms, and XML and HTML. Other bytes pass unchanged. */
#include "content/decode/step.h"

#include <ctype.h>

#include "content/decode/vectors.h"

#define LONGEST_CHARACTER 4
#define LAST_CODE_POINT 0x10ffff
#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_COUNT 0x400
#define FIRST_SURROGATE_PAIR 0x10000  /* the first code point that UTF-16 needs two units for */
#define UTF16_ESCAPE_SIZE ((size_t)6) /* \uXXXX */

/* The kinds of escape that one step undoes. */
struct escape_syntax {
    int8_t begins[3];    /* the bytes that may begin an escape; one is repeated if there are fewer */
    bool has_plus;       /* an escape may be a single byte; all others go on in ASCII */
    bool spaced_percent; /* there may be white space between a percent sign and its digits */
};

/* An escape at the start of some text. A `length` of 0 means that there is none. */
struct escape {
    size_t length;
    uint32_t value;
    bool is_byte; /* as opposed to a code point */
};

/* Reads up to `limit` digits from `start` on, and returns their count. */
static size_t read_digits(struct bytes text, size_t start, size_t limit, int base, uint32_t *value)
{
    size_t count = 0;
    for (*value = 0; count < limit && start + count < text.size; count++) {
        int digit = hex_value(text.data[start + count]);
        if (digit < 0 || digit >= base)
            break;
        *value = *value * (uint32_t)base + (uint32_t)digit;
    }
    return count;
}

/* Reads one \uXXXX at `start`. */
static bool read_utf16_unit(struct bytes text, size_t start, uint32_t *unit)
{
    return text.size >= start + UTF16_ESCAPE_SIZE && memcmp(text.data + start, "\\u", 2) == 0 &&
           read_digits(text, start + 2, 4, 16, unit) == 4;
}

static struct escape parse_utf16(struct bytes text)
{
    uint32_t high, low;
    if (!read_utf16_unit(text, 0, &high))
        return (struct escape){0};

    if (high - HIGH_SURROGATES < SURROGATE_COUNT && read_utf16_unit(text, UTF16_ESCAPE_SIZE, &low) &&
        low - LOW_SURROGATES < SURROGATE_COUNT)
        return (struct escape){
            .length = 2 * UTF16_ESCAPE_SIZE,
            .value =
                FIRST_SURROGATE_PAIR + (high - HIGH_SURROGATES) * SURROGATE_COUNT + (low - LOW_SURROGATES),
        };
    return (struct escape){.length = UTF16_ESCAPE_SIZE, .value = high};
}

static struct escape parse_backslash(struct bytes text)
{
    static const char letters[] = "\"'/\\abfnrtv", meanings[] = "\"'/\\\a\b\f\n\r\t\v";
    uint32_t value;
    if (text.size < 2)
        return (struct escape){0};

    const char *letter = text.data[1] ? strchr(letters, text.data[1]) : NULL;
    if (letter)
        return (struct escape){.length = 2, .value = (uint8_t)meanings[letter - letters]};
    if (text.data[1] == 'u')
        return parse_utf16(text);
    if (text.data[1] == 'x' && read_digits(text, 2, 2, 16, &value) == 2)
        return (struct escape){.length = 4, .value = value, .is_byte = true};
    if (read_digits(text, 1, 3, 8, &value) == 3 && value <= UINT8_MAX)
        return (struct escape){.length = 4, .value = value, .is_byte = true};
    return (struct escape){0};
}

static struct escape parse_percent(struct bytes text)
{
    uint32_t value;
    if (read_digits(text, 1, 2, 16, &value) != 2)
        return (struct escape){0};
    return (struct escape){.length = 3, .value = value, .is_byte = true};
}

/*
 * Parses a percent escape and ignores white space within it. If a sender drops white space, "50%" and the
 * line after it can become an escape. Both sides fold alike only if it counts as one with the white space
 * too.
 */
static struct escape parse_spaced_percent(struct bytes text)
{
    char joined[3] = {'%'};
    size_t count = 1, at = 1;
    for (; count < sizeof(joined) && at < MIN(text.size, DECODER_LOOKAHEAD); at++)
        if (!isspace((uint8_t)text.data[at]) && text.data[at] != '+')
            joined[count++] = text.data[at];

    struct escape escape = parse_percent((struct bytes){joined, count});
    if (escape.length)
        escape.length = at;
    return escape;
}

static struct escape parse_entity(struct bytes text)
{
    static const struct {
        const char *name;
        char value;
    } entities[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};

    for (size_t i = 0; i < LENGTH(entities); i++) {
        if (text.size < 2 || text.data[1] != entities[i].name[1])
            continue;

        size_t length = strlen(entities[i].name);
        if (text.size >= length && memcmp(text.data, entities[i].name, length) == 0)
            return (struct escape){.length = length, .value = (uint8_t)entities[i].value};
    }
    if (text.size < 4 || text.data[1] != '#')
        return (struct escape){0};

    uint32_t value;
    bool hexadecimal = tolower((uint8_t)text.data[2]) == 'x';
    size_t start = hexadecimal ? 3 : 2;
    size_t end = start + read_digits(text, start, 7, hexadecimal ? 16 : 10, &value);
    if (end == start || end == text.size || text.data[end] != ';' || value > LAST_CODE_POINT)
        return (struct escape){0};
    return (struct escape){.length = end + 1, .value = value};
}

static struct escape parse_escape(struct bytes text, const struct escape_syntax *syntax)
{
    switch (*text.data) {
    case '\\':
        return parse_backslash(text);
    case '%':
        return syntax->spaced_percent ? parse_spaced_percent(text) : parse_percent(text);
    case '&':
        return parse_entity(text);
    default: /* In a form, a plus stands for a space. */
        return (struct escape){.length = 1, .value = ' '};
    }
}

/* Writes the escape's value as one byte or as UTF-8, and returns the size. */
static size_t encode(char *out, struct escape escape)
{
    static const uint8_t leads[] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    uint32_t value = escape.value;
    if (escape.is_byte || value < 0x80) {
        *out = (char)value;
        return 1;
    }

    size_t size = 2 + (value >= 0x800) + (value >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, value >>= 6)
        out[i] = (char)(0x80 | (value & 0x3f));
    *out = (char)(leads[size] | value);
    return size;
}

/* Takes a byte or a vector. */
#define MAY_BEGIN(syntax, c) \
    (((c) == (syntax)->begins[0]) | ((c) == (syntax)->begins[1]) | ((c) == (syntax)->begins[2]))

/* Copies bytes up to the next escape, but at most `limit`. Returns the escape if it got there. */
static struct escape copy_plain(struct decoding *decoding, const struct escape_syntax *shared, size_t limit)
{
    const struct escape_syntax syntax = *shared;
    const struct bytes in = decoding->in;
    char *out = decoding->out;

    for (size_t at = 0, size; at < limit; at += size) {
        uint64_t starts = 0, non_ascii = 0;
        if (limit - at >= MASK_SIZE) {
            size = MASK_SIZE;
#pragma GCC unroll 4
            for (size_t i = 0; i < MASK_SIZE; i += VECTOR_SIZE) {
                byte_vector bytes = vector_load(in.data + at + i);
                memcpy(out + at + i, &bytes, sizeof(bytes));
                starts |= vector_bits(MAY_BEGIN(&syntax, bytes)) << i;
                non_ascii |= vector_bits(bytes < 0) << i;
            }
            if (!syntax.has_plus)
                starts &= ~(non_ascii >> 1);
        } else {
            size = 1;
            out[at] = in.data[at];
            starts = MAY_BEGIN(&syntax, (int8_t)in.data[at]);
        }

        for (; starts; starts &= starts - 1) {
            size_t start = at + (size_t)__builtin_ctzll(starts);
            struct escape escape = parse_escape((struct bytes){in.data + start, in.size - start}, shared);
            if (escape.length) {
                decoding_advance(decoding, start, start);
                return escape;
            }
        }
    }
    decoding_advance(decoding, limit, limit);
    return (struct escape){0};
}

static enum step_status step_escaped(struct decoding *decoding, const struct escape_syntax *syntax)
{
    /* A step is offered less than the lookahead only at the end of the input. */
    size_t reserve = decoding->in.size < DECODER_LOOKAHEAD ? 0 : DECODER_LOOKAHEAD - 1;

    while (decoding->in.size > reserve && decoding->room >= LONGEST_CHARACTER) {
        size_t limit = MIN(decoding->in.size - reserve, decoding->room - (LONGEST_CHARACTER - 1));
        struct escape escape = copy_plain(decoding, syntax, limit);
        if (escape.length)
            decoding_advance(decoding, escape.length, encode(decoding->out, escape));
    }
    return decoding->input_ended ? STEP_END : STEP_MORE;
}

enum step_status step_json(struct decoding *decoding)
{
    static const struct escape_syntax syntax = {.begins = {'\\', '\\', '\\'}};
    return step_escaped(decoding, &syntax);
}

enum step_status step_url(struct decoding *decoding)
{
    static const struct escape_syntax syntax = {.begins = {'%', '+', '+'}, .has_plus = true};
    return step_escaped(decoding, &syntax);
}

enum step_status step_xml(struct decoding *decoding)
{
    static const struct escape_syntax syntax = {.begins = {'&', '&', '&'}};
    return step_escaped(decoding, &syntax);
}

/* A plus is left alone, since it may be a digit of base64. */
static const struct escape_syntax any_escape = {.begins = {'\\', '%', '&'}, .spaced_percent = true};

enum step_status step_any_escape(struct decoding *decoding)
{
    return step_escaped(decoding, &any_escape);
}

bool may_begin_any_escape(char c)
{
    return MAY_BEGIN(&any_escape, (int8_t)c);
}

size_t copy_until_any_escape(struct bytes in, char *out, size_t room)
{
    struct decoding decoding = {.in = in, .out = out, .room = room};
    copy_plain(&decoding, &any_escape, MIN(in.size - MIN(in.size, DECODER_LOOKAHEAD), room));
    return decoding.written;
}
