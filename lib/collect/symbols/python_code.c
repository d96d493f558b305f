/* Reads code objects and their strings. No pointer or length in the process is trusted. */
#include "collect/symbols/python_code.h"

#include "base/text.h"
#include "base/units.h"
#include "collect/symbols/python_lines.h"

#define STRING_LENGTH_LIMIT 4096
/* Each frame of each sample repeats its names, so they are cut to this many bytes. */
#define NAME_LIMIT 1024
#define LINE_TABLE_LIMIT (256 * KIB)
#define CODE_UNIT_SIZE 2

/* The bits of PyASCIIObject.state, from STRING_KIND_BIT on. The kind is the size of a character. */
#define STATE_KIND 7
#define STATE_COMPACT 8
#define STATE_ASCII 16

/* Python decodes a byte of a file name that is not UTF-8 as this plus the byte. */
#define ESCAPED_BYTE_BASE 0xdc00
#define FIRST_NON_ASCII 0x80
#define SURROGATE_FIRST 0xd800
#define SURROGATE_LAST 0xdfff
#define CODE_POINT_LAST 0x10ffff

static void add_character(struct buf *text, uint32_t character)
{
    bool is_surrogate = character >= SURROGATE_FIRST && character <= SURROGATE_LAST;

    if (character >= ESCAPED_BYTE_BASE + FIRST_NON_ASCII && character <= ESCAPED_BYTE_BASE + UINT8_MAX)
        buf_char(text, (char)(character - ESCAPED_BYTE_BASE));
    else if (is_surrogate || character > CODE_POINT_LAST)
        buf_char(text, '?');
    else if (character < FIRST_NON_ASCII)
        buf_char(text, (char)character);
    else
        utf8_encode(text, character);
}

/*
 * Returns a str as UTF-8, to be freed, or NULL. With a corrupt length we would copy whatever follows the str
 * into the evidence, so its only NUL must be the one after its end.
 */
static char *read_string(const uint16_t *at, struct remote *memory, uint64_t address)
{
    uint64_t state =
        remote_number(memory, address + at[STRING_STATE], sizeof(uint32_t)) >> at[STRING_KIND_BIT];
    size_t width = state & STATE_KIND;
    if (width != sizeof(uint8_t) && width != sizeof(uint16_t) && width != sizeof(uint32_t))
        return NULL;

    uint64_t data = address + at[state & STATE_ASCII ? STRING_ASCII_DATA : STRING_WIDE_DATA];
    if (!(state & STATE_COMPACT)) /* an instance of a subclass */
        data = remote_word(memory, address + at[STRING_WIDE_DATA]);

    char characters[STRING_LENGTH_LIMIT * sizeof(uint32_t)];
    uint64_t length = remote_word(memory, address + at[STRING_LENGTH]);
    size_t size = (length + 1) * width;
    if (length >= STRING_LENGTH_LIMIT || remote_read(memory, data, characters, size) != size)
        return NULL;

    AUTO(buf) struct buf text = {0};
    for (size_t i = 0; i <= length; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * width, width);
        if (!character)
            return i == length ? buf_take(&text) : NULL;
        add_character(&text, character);
    }
    return NULL;
}

static char *read_name(struct python_code *code, const uint16_t *at, struct remote *memory, uint64_t address)
{
    char *name = read_string(at, memory, address);
    if (!name)
        code->is_partial = true;
    if (name && *name) {
        name[utf8_prefix(bytes_of(name), NAME_LIMIT).size] = '\0';
        return name;
    }
    free(name);
    return xstrdup("?");
}

static void read_line_table(struct python_code *code, const uint16_t *at, struct remote *memory)
{
    uint64_t object = code->identity.line_table;
    uint64_t size;
    if (remote_read(memory, object + at[OBJECT_SIZE], &size, sizeof(size)) != sizeof(size)) {
        code->is_partial = true;
        return;
    }

    size_t wanted = MIN(size, LINE_TABLE_LIMIT);
    char *table = buf_reserve(&code->line_table, wanted);
    code->line_table.size = remote_read(memory, object + at[BYTES_DATA], table, wanted);
    if (code->line_table.size != size)
        code->is_partial = true;
}

static void locate_bytecode(struct python_code *code, const struct python_layout *layout,
                            struct remote *memory)
{
    const uint16_t *at = layout->at;

    if (python_has_inline_frames(layout)) {
        code->bytecode = code->address + at[CODE_BYTECODE];
        code->bytecode_size = remote_word(memory, code->address + at[OBJECT_SIZE]) * CODE_UNIT_SIZE;
    } else {
        uint64_t object = remote_word(memory, code->address + at[CODE_BYTECODE]);
        code->bytecode = object + at[BYTES_DATA];
        code->bytecode_size = remote_word(memory, object + at[OBJECT_SIZE]);
    }
}

struct python_code *python_codes_get(struct python_codes *codes, const struct python_runtime *runtime,
                                     struct remote *memory, uint64_t address)
{
    const uint16_t *at = runtime->layout.at;
    if (remote_word(memory, address + at[OBJECT_TYPE]) != runtime->code_type)
        return NULL;

    /* The header of an object that has been freed can stay, with ob_refcnt at 0. */
    if (!runtime->layout.free_threaded && !remote_word(memory, address))
        return NULL;

    struct python_code_identity identity = {
        .name = remote_word(memory, address + at[CODE_NAME]),
        .file = remote_word(memory, address + at[CODE_FILE]),
        .line_table = remote_word(memory, address + at[CODE_LINE_TABLE]),
        .first_line = remote_number(memory, address + at[CODE_FIRST_LINE], sizeof(int32_t)),
    };
    struct python_code *code = map_get(&codes->by_address, KEY(address));
    if (code && memcmp(&code->identity, &identity, sizeof(identity)) == 0)
        return code;

    code = NEW(struct python_code);
    *code = (struct python_code){.address = address, .identity = identity, .last_offset = UINT64_MAX};
    code->name = read_name(code, at, memory, identity.name);
    code->file = read_name(code, at, memory, identity.file);
    code->is_internal = (identity.name == identity.file && streq(code->name, "__init__")) ||
                        streq(code->name, "<interpreter trampoline>");
    read_line_table(code, at, memory);
    locate_bytecode(code, &runtime->layout, memory);

    map_put(&codes->by_address, KEY(address))->value = code;
    vec_push(&codes->all, code);
    codes->bytes += sizeof(*code) + strlen(code->name) + strlen(code->file) + code->line_table.room;
    return code;
}

unsigned python_code_line(struct python_code *code, const struct python_layout *layout, int64_t offset)
{
    int first_line = (int32_t)code->identity.first_line;
    if (offset < 0)
        return (unsigned)MAX(first_line, 0);

    /* The table of 3.9 does not say where it ends, so a part of it would give a wrong line. */
    if (code->is_partial && layout->minor == 9)
        return 0;

    if ((uint64_t)offset != code->last_offset) {
        code->last_offset = (uint64_t)offset;
        code->last_line =
            python_line(layout->minor, buf_bytes(&code->line_table), first_line, (uint64_t)offset);
    }
    return code->last_line;
}

void python_codes_cleanup(struct python_codes *codes)
{
    vec_each(code, &codes->all) {
        free((*code)->name);
        free((*code)->file);
        buf_cleanup(&(*code)->line_table);
        free(*code);
    }
    free(codes->all.at);
    map_clear(&codes->by_address, NULL);
    *codes = (struct python_codes){0};
}
