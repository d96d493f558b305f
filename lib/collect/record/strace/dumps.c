/*
 * Reads the dumps of strace -e write=, which follow their call at once:
 *
 *   writev(1, ..., 1) = 3
 *    * 3 bytes in buffer 0
 *    | 00000  6f 6b 0a                                          ok.              |
 *
 * A dump has all that the call was given, even if it wrote less or failed. That of a writev ends at the first
 * empty buffer, which C libraries often pass. So strace decodes writev too, and its dump is needed only if -s
 * has cut a buffer short.
 */
#include "collect/record/strace/dumps.h"

#include <ctype.h>

#include "collect/record/strace/handlers.h"

#define ROW_PREFIX " | "
#define HEADING_PREFIX " * "
#define BYTES_PER_ROW 16
#define COLUMN_WIDTH 3 /* two digits and a space */

static bool has_prefix(struct bytes line, const char *prefix)
{
    return line.size >= strlen(prefix) && memcmp(line.data, prefix, strlen(prefix)) == 0;
}

static int hex_value(char digit)
{
    return isdigit((uint8_t)digit) ? digit - '0' : digit - 'a' + 10;
}

/* Takes the next bytes of the call's data, and keeps those that are among the last that it wrote. */
static void add_data(struct dump_reader *reader, struct bytes data)
{
    uint64_t written = reader->held.print_written;
    uint64_t from = MAX(reader->seen, written - MIN(written, MAX_PRINT_SIZE));
    uint64_t to = MIN(reader->seen + data.size, written);

    if (from < to)
        buf_add(&reader->tail, data.data + (from - reader->seen), to - from);
    reader->seen += data.size;
}

/* A row that has no bytes, such as the one that says that memory cannot be read, adds nothing. */
static void add_row(struct dump_reader *reader, struct bytes line)
{
    size_t at = strlen(ROW_PREFIX), count = 0;
    char row[BYTES_PER_ROW];

    while (at < line.size && isxdigit((uint8_t)line.data[at]))
        at++;
    at += strlen("  ");

    while (count < BYTES_PER_ROW && at + 1 < line.size && isxdigit((uint8_t)line.data[at]) &&
           isxdigit((uint8_t)line.data[at + 1])) {
        row[count++] = (char)(hex_value(line.data[at]) << 4 | hex_value(line.data[at + 1]));
        at += count == BYTES_PER_ROW / 2 ? COLUMN_WIDTH + 1 : COLUMN_WIDTH;
    }
    add_data(reader, (struct bytes){row, count});
}

static bool is_complete(const struct dump_reader *reader)
{
    return reader->seen >= reader->held.print_written;
}

void dump_reader_flush(struct dump_reader *reader)
{
    if (!reader->held.text)
        return;

    if (is_complete(reader))
        reader->held.print_tail = buf_bytes(&reader->tail);
    interpreter_take(reader->interpreter, &reader->held);
    replace_string(&reader->held.text, NULL);
}

bool dump_reader_take_line(struct dump_reader *reader, struct bytes line)
{
    bool is_row = has_prefix(line, ROW_PREFIX);
    bool in_dump = is_row || has_prefix(line, HEADING_PREFIX);

    if (is_row && reader->held.text)
        add_row(reader, line);
    if (!in_dump || is_complete(reader))
        dump_reader_flush(reader);
    return in_dump;
}

/* Holds the entry if its call printed something, or may have. Returns whether it did. */
static bool hold(struct dump_reader *reader, const struct log_entry *entry)
{
    if (entry->kind != ENTRY_CALL ||
        (!starts_with(entry->text, "write(") && !starts_with(entry->text, "writev(")))
        return false;

    uint32_t fd = (uint32_t)syntax_number(strchr(entry->text, '(') + 1);
    if (!is_print_fd(fd))
        return false;

    /* A call that never returned may have written anything. It is passed on without data, as a gap. */
    AUTO_FREE char *copy = xstrdup(entry->text);
    struct call_text call;
    int64_t written = 0;
    if (!syntax_split(copy, &call) || (syntax_result(call.result, &written) && written <= 0))
        return false;

    reader->held = *entry;
    reader->held.text = xstrdup(entry->text);
    reader->held.print_fd = fd;
    reader->held.print_written = (uint64_t)written;
    reader->seen = 0;
    reader->tail.size = 0;

    AUTO(buf) struct buf decoded = {0};
    read_written_data(call.arguments[2], &decoded);
    if (decoded.size >= (uint64_t)written)
        add_data(reader, buf_bytes(&decoded));
    return true;
}

void dump_reader_take_entry(struct dump_reader *reader, const struct log_entry *entry)
{
    dump_reader_flush(reader);
    if (!hold(reader, entry))
        interpreter_take(reader->interpreter, entry);
    else if (is_complete(reader))
        dump_reader_flush(reader);
}

void dump_reader_cleanup(struct dump_reader *reader)
{
    free(reader->held.text);
    buf_cleanup(&reader->tail);
}
