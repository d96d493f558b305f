/* The three formats are described in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "collect/symbols/python_lines.h"

#include <limits.h>

#define CODE_UNIT_SIZE 2
#define NO_LINE_DELTA (-128)

/* An entry of a location table begins with the only byte that has the top bit: 1, 4 bits of form, 3 of
 * length. */
#define ENTRY_START 0x80
#define FORM_SHIFT 3
#define FORM_MASK 0xf
#define LENGTH_MASK 7
enum {
    FORM_SAME_LINE = 10, /* this and the next two forms advance by 0, 1 and 2 lines; lower ones by none */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LOCATION = 15,
};

#define VARINT_BITS 6
#define VARINT_MORE (1 << VARINT_BITS)

/* 3.9: pairs of increments to the offset and the line, each of which starts a line. */
static int64_t search_lnotab(struct bytes table, int64_t line, uint64_t offset)
{
    uint64_t start = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        start += (uint8_t)table.data[i];
        if (start > offset)
            break;
        line += (int8_t)table.data[i + 1];
    }
    return line;
}

/* 3.10: pairs of the length of a range and the increment to its line. */
static int64_t search_ranges(struct bytes table, int64_t line, uint64_t offset)
{
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        bool has_line = (int8_t)table.data[i + 1] != NO_LINE_DELTA;
        if (has_line)
            line += (int8_t)table.data[i + 1];
        end += (uint8_t)table.data[i];
        if (end > offset)
            return has_line ? line : 0;
    }
    return 0;
}

/* The least significant bits come first, and the lowest of all is the sign. */
static int64_t signed_varint(struct bytes table, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < table.size && shift < sizeof(int) * CHAR_BIT; shift += VARINT_BITS) {
        uint8_t byte = (uint8_t)table.data[at++];
        value |= (uint64_t)(byte % VARINT_MORE) << shift;
        if (!(byte & VARINT_MORE))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* 3.11 and later: entries of varying size, which also hold columns. */
static int64_t search_locations(struct bytes table, int64_t line, uint64_t offset)
{
    uint64_t end = 0;
    for (size_t i = 0; i < table.size; i++) {
        uint8_t first = (uint8_t)table.data[i];
        if (!(first & ENTRY_START))
            continue;

        int form = first >> FORM_SHIFT & FORM_MASK;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(table, i + 1);
        else if (form >= FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;

        end += (uint64_t)((first & LENGTH_MASK) + 1) * CODE_UNIT_SIZE;
        if (end > offset)
            return form == FORM_NO_LOCATION ? 0 : line;
    }
    return 0;
}

unsigned python_line(unsigned minor, struct bytes table, int first_line, uint64_t offset)
{
    int64_t line;
    if (minor <= 9)
        line = search_lnotab(table, first_line, offset);
    else if (minor == 10)
        line = search_ranges(table, first_line, offset);
    else
        line = search_locations(table, first_line, offset);
    return line > 0 && line <= INT_MAX ? (unsigned)line : 0;
}
