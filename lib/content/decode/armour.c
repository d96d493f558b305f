/*
 * Decoders for bytes that are encoded as text, and for HTTP's chunks. They decode as far as they can and stop
 * at whatever follows. They are also tried in the middle of other data, where a library's strict decoder
 * would give up.
 */
#include "content/decode/step.h"

#include <ctype.h>

#define SHORTEST_TEXT 24
#define ARMOUR_START "-----BEGIN "

/* Base64 and base32 of zero bytes. */
#define ENCODED_ZEROS "AAAAAAAA"

struct text_state {
    uint32_t bits, bit_count; /* decoded bits that do not fill a byte yet */
    char line[128];           /* the current line of armour */
    size_t line_size;
};

struct chunk_state {
    uint64_t remaining; /* bytes of the current chunk */

    /* The line that announces the next chunk. */
    uint32_t next_size;
    bool has_size, in_extension;
};

static struct text_state *state_of(struct decoding *decoding)
{
    return decoding_state(decoding, sizeof(struct text_state));
}

int base64_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == '+' || c == '-')
        return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

int base32_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    return c >= '2' && c <= '7' ? c - '2' + 26 : -1;
}

int hex_value(char c)
{
    if (isdigit((uint8_t)c))
        return c - '0';
    return isxdigit((uint8_t)c) ? (c | ('a' - 'A')) - 'a' + 10 : -1;
}

/* Whether `head` is all digits, with a long first line. A list of words or numbers has shorter lines. */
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

    return is_wrapped(head, hex_value) && memcmp(head.data, ENCODED_ZEROS, strlen(ENCODED_ZEROS)) != 0;
}

bool detect_base32(struct bytes head)
{
    return is_wrapped(head, base32_value) &&
           !memmem(head.data, head.size, ENCODED_ZEROS, strlen(ENCODED_ZEROS));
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

static enum step_status step_digits(struct decoding *decoding, int (*value_of)(char), unsigned width)
{
    struct text_state *state = state_of(decoding);
    for (; decoding->in.size && decoding->room; decoding_advance(decoding, 1, 0)) {
        char c = *decoding->in.data;
        if (value_of(c) >= 0)
            add_digit(decoding, state, value_of(c), width);
        else if (c == '=')
            state->bit_count = 0;
        else if (c != '\n' && c != '\r')
            return STEP_END;
    }
    return decoding->input_ended ? STEP_END : STEP_MORE;
}

enum step_status step_base64(struct decoding *decoding)
{
    return step_digits(decoding, base64_value, BASE64_BITS);
}

enum step_status step_base32(struct decoding *decoding)
{
    return step_digits(decoding, base32_value, BASE32_BITS);
}

enum step_status step_hex(struct decoding *decoding)
{
    return step_digits(decoding, hex_value, HEX_BITS);
}

/* PEM, OpenPGP and age: base64 between dashed lines, with "Name: value" headers and an "=" checksum. */
enum step_status step_armour(struct decoding *decoding)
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
                add_digit(decoding, state, base64_value(state->line[i]), BASE64_BITS);
        state->line_size = 0;
    }
    return decoding->input_ended ? STEP_END : STEP_MORE;
}

/* HTTP's chunked transfer coding: each chunk follows a line with its size, and a size of 0 ends the body. */
enum step_status step_chunked(struct decoding *decoding)
{
    struct chunk_state *state = decoding_state(decoding, sizeof(*state));

    while (decoding->in.size && decoding->room) {
        if (state->remaining) {
            size_t size = MIN(MIN(decoding->in.size, decoding->room), state->remaining);
            memcpy(decoding->out, decoding->in.data, size);
            state->remaining -= size;
            decoding_advance(decoding, size, size);
            continue;
        }

        char c = *decoding->in.data;
        decoding_advance(decoding, 1, 0);
        if (c == '\n' && state->has_size) {
            if (!state->next_size)
                return STEP_END;
            *state = (struct chunk_state){.remaining = state->next_size};
        } else if (!state->in_extension && hex_value(c) >= 0) {
            state->next_size = state->next_size << HEX_BITS | (uint32_t)hex_value(c);
            state->has_size = true;
        } else if (c == ';') {
            state->in_extension = true;
        } else if (!state->in_extension && c != '\r' && c != '\n') {
            return STEP_CORRUPT;
        }
    }
    return STEP_MORE;
}
