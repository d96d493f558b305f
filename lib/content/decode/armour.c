/*
 * Encodings of bytes as text. They decode as far as they can and stop at whatever follows, since they are
 * also tried in the middle of other data, where a library's strict decoder would give up.
 */
#include "content/decode/decoders.h"

#include <ctype.h>

#define SHORTEST_TEXT 24
#define ARMOUR_START "-----BEGIN "

struct text_state {
    uint32_t bits, bit_count;
    uint64_t remaining;
    bool in_extension;
    char line[128];
    size_t line_size;
};

static struct text_state *state_of(struct decoding *decoding)
{
    return decoding->state = decoding->state ?: NEW(struct text_state);
}

int base64_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    return c == '+' || c == '-' ? 62 : c == '/' || c == '_' ? 63 : -1;
}

int base32_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    return c >= '2' && c <= '7' ? c - '2' + 26 : -1;
}

int hex_value(char c)
{
    return isdigit((uint8_t)c) ? c - '0' : isxdigit((uint8_t)c) ? (c | 0x20) - 'a' + 10 : -1;
}

/* Digits in lines of one length. Lists of words or numbers have shorter ones. */
static bool is_wrapped(struct bytes head, int (*value)(char))
{
    size_t column = 0, width = 0;
    for (size_t i = 0; i < head.size; i++) {
        if (head.data[i] == '\n') {
            if (column < SHORTEST_TEXT && !width)
                return false;
            width = column;
            column = 0;
        } else if (value(head.data[i]) >= 0) {
            column++;
        } else if (head.data[i] != '\r' && head.data[i] != '=') {
            return false;
        }
    }
    return head.size >= SHORTEST_TEXT;
}

bool detect_base64(struct bytes head)
{
    return is_wrapped(head, base64_value);
}

bool detect_hex(struct bytes head)
{
    /* Base64 of zeros is all As. */
    return is_wrapped(head, hex_value) && memcmp(head.data, "AAAAAAAA", 8) != 0;
}

bool detect_base32(struct bytes head)
{
    return is_wrapped(head, base32_value) && !memmem(head.data, head.size, "AAAAAAAA", 8);
}

bool detect_armour(struct bytes head)
{
    return head.size > strlen(ARMOUR_START) && memcmp(head.data, ARMOUR_START, strlen(ARMOUR_START)) == 0;
}

static void add_digit(struct decoding *decoding, struct text_state *state, int value, unsigned width)
{
    state->bits = state->bits << width | (uint32_t)value;
    state->bit_count += width;
    if (state->bit_count >= 8) {
        state->bit_count -= 8;
        *decoding->out = (char)(state->bits >> state->bit_count);
        decoding_advance(decoding, 0, 1);
    }
}

static int step_digits(struct decoding *decoding, int (*value_of)(char), unsigned width)
{
    struct text_state *state = state_of(decoding);
    for (; decoding->in.size && decoding->room; decoding_advance(decoding, 1, 0)) {
        char c = *decoding->in.data;
        if (value_of(c) >= 0)
            add_digit(decoding, state, value_of(c), width);
        else if (c == '=')
            state->bit_count = 0;
        else if (c != '\n' && c != '\r')
            return 1;
    }
    return decoding->input_ended;
}

int step_base64(struct decoding *decoding)
{
    return step_digits(decoding, base64_value, 6);
}

int step_base32(struct decoding *decoding)
{
    return step_digits(decoding, base32_value, 5);
}

int step_hex(struct decoding *decoding)
{
    return step_digits(decoding, hex_value, 4);
}

/* PEM, OpenPGP and age: base64 between dashed lines, with "Name: value" headers and an "=" checksum. */
int step_armour(struct decoding *decoding)
{
    struct text_state *state = state_of(decoding);
    for (; decoding->in.size && decoding->room >= sizeof(state->line); decoding_advance(decoding, 1, 0)) {
        char c = *decoding->in.data;
        state->line[state->line_size++] = c;
        if (c != '\n' && state->line_size < sizeof(state->line))
            continue;
        bool data = *state->line != '-' && *state->line != '=' && !memchr(state->line, ':', state->line_size);
        for (size_t i = 0; data && i < state->line_size; i++)
            if (base64_value(state->line[i]) >= 0)
                add_digit(decoding, state, base64_value(state->line[i]), 6);
        state->line_size = 0;
    }
    return decoding->input_ended;
}

/* HTTP's chunked transfer coding. `bits` gathers a chunk's size, and `bit_count` says that it has digits. */
int step_chunked(struct decoding *decoding)
{
    struct text_state *state = state_of(decoding);
    while (decoding->in.size && decoding->room) {
        size_t size = MIN(MIN(decoding->in.size, decoding->room), state->remaining);
        char c = *decoding->in.data;
        memcpy(decoding->out, decoding->in.data, size);
        state->remaining -= size;
        decoding_advance(decoding, MAX(size, 1), size);
        if (size)
            continue;
        if (c == '\n' && state->bit_count) {
            if (!state->bits)
                return 1;
            *state = (struct text_state){.remaining = state->bits};
        } else if (!state->in_extension && hex_value(c) >= 0) {
            state->bits = state->bits << 4 | (uint32_t)hex_value(c);
            state->bit_count = 1;
        } else if (c == ';') {
            state->in_extension = true;
        } else if (!state->in_extension && c != '\r' && c != '\n') {
            return -1;
        }
    }
    return 0;
}
