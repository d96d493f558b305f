#include "evidence/stream/reader.h"

#include <endian.h>
#include <inttypes.h>

#include "base/error.h"
#include "evidence/stream/chunk.h"

/* Limits that keep a hostile stream from costing much more than its size. */
#define UNKNOWN_FIELD_LIMIT 256
#define STRING_LIMIT (256 * 1024)
#define FALSE_CHUNK_ALLOWANCE (64 * MIB)

struct cursor {
    const uint8_t *at, *end;
};

struct reader {
    struct source *source;
    char *name;
    struct cursor chunk;
    VEC(const char *) strings;
    bool inside_stream, finished;
    uint32_t sequence, previous;
    uint64_t checked_in_vain;
    int64_t chunk_time, last_time;
    struct buf damage, reported;
    struct event event;
    struct unknown_field unknown[UNKNOWN_FIELD_LIMIT];
};

static inline bool get_varint(struct cursor *cursor, uint64_t *value)
{
    if (cursor->at < cursor->end && *cursor->at < 0x80) {
        *value = *cursor->at++;
        return true;
    }
    *value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool store_field(struct event *event, const struct field *field, uint64_t number,
                               struct bytes bytes)
{
    void *place = field_in(event, field);
    switch (field_wire(field)) {
    case WIRE_UNSIGNED:
        if (field->kind == FIELD_BOOL)
            *(bool *)place = number;
        else
            *(uint64_t *)place = number;
        return true;
    case WIRE_SIGNED:
        *(uint64_t *)place = unzigzag(number) + (field->kind == FIELD_MOMENT ? (uint64_t)event->time : 0);
        return true;
    case WIRE_STRING:
        *(const char **)place = bytes.data;
        return true;
    default:
        *(struct bytes *)place = bytes;
        return field->kind != FIELD_LIST || !bytes.size || bytes.data[bytes.size - 1] == '\0';
    }
}

static bool decode_fields(struct reader *reader, struct cursor record)
{
    struct event *event = &reader->event;
    const struct schema *schema = schema_of(event->type);
    size_t known = schema ? schema->field_count : 0;
    if (schema)
        memcpy((char *)event + offsetof(struct event, body), schema->blank, schema->size);
    while (record.at < record.end) {
        uint64_t key, number;
        struct bytes bytes = {0};
        if (!get_varint(&record, &key) || !get_varint(&record, &number))
            return false;
        if ((key & 3) == WIRE_STRING) {
            if (number >= reader->strings.count)
                return false;
            bytes.data = reader->strings.at[number];
        } else if ((key & 3) == WIRE_BYTES) {
            if (number > (size_t)(record.end - record.at))
                return false;
            bytes = (struct bytes){(const char *)record.at, number};
            record.at += number;
        }
        uint64_t index = (key >> 2) - FIRST_FIELD_TAG;
        if (index < known) {
            const struct field *field = &schema->fields[index];
            if (field_wire(field) != (key & 3) || !store_field(event, field, number, bytes))
                return false;
        } else if (key == TAG_PID << 2) {
            event->pid = (uint32_t)number;
        } else if (key == TAG_TID << 2) {
            event->tid = (uint32_t)number;
        } else if (event->unknown_count < UNKNOWN_FIELD_LIMIT) {
            bytes = (key & 3) == WIRE_STRING ? bytes_of(bytes.data) : bytes;
            reader->unknown[event->unknown_count++] =
                (struct unknown_field){.key = key, .number = number, .bytes = bytes};
        } else {
            return false;
        }
    }
    return true;
}

/* 1 for an event, 0 for a string, -1 for a malformed record. */
static int decode_record(struct reader *reader)
{
    uint64_t size, type, delta;
    if (!get_varint(&reader->chunk, &size) || size > (size_t)(reader->chunk.end - reader->chunk.at))
        return -1;
    struct cursor record = {reader->chunk.at, reader->chunk.at + size};
    reader->chunk.at = record.end;
    if (!get_varint(&record, &type) || type > UINT32_MAX)
        return -1;
    if (type == STRING_RECORD) {
        if (record.at == record.end || record.end[-1] != '\0' || reader->strings.count == STRING_LIMIT)
            return -1;
        vec_push(&reader->strings, (const char *)record.at);
        return 0;
    }
    if (!get_varint(&record, &delta))
        return -1;
    struct event *event = &reader->event;
    event->type = (uint32_t)type;
    event->pid = event->tid = event->unknown_count = 0;
    event->unknown = reader->unknown;
    event->time = reader->chunk_time = (int64_t)((uint64_t)reader->chunk_time + unzigzag(delta));
    return decode_fields(reader, record) ? 1 : -1;
}

static PRINTF(2, 3) void note_damage(struct reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_printf(&reader->damage, "%s%s", reader->damage.size ? "" : reader->name,
               reader->damage.size ? "; " : ": ");
    buf_vprintf(&reader->damage, format, arguments);
    va_end(arguments);
}

/* The payload of the whole and intact chunk that comes next, if one does. */
static bool peek_chunk(struct reader *reader, struct chunk_header *header, struct bytes *payload)
{
    struct bytes next = source_peek(reader->source, sizeof(*header));
    if (next.size < sizeof(*header))
        return false;
    memcpy(header, next.data, sizeof(*header));
    size_t size = le32toh(header->size);
    if (memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) != 0 || size > CHUNK_LIMIT ||
        le16toh(header->header_check) != chunk_header_check(header))
        return false;
    next = source_peek(reader->source, sizeof(*header) + size);
    *payload = (struct bytes){next.data + sizeof(*header), size};
    if (next.size < sizeof(*header) + size ||
        reader->checked_in_vain > FALSE_CHUNK_ALLOWANCE + 4 * reader->source->offset)
        return false;
    if (le32toh(header->checksum) == chunk_checksum(header, *payload))
        return true;
    reader->checked_in_vain += size;
    return false;
}

/* Skips to the next intact chunk; false at the end of the input. */
static bool find_chunk(struct reader *reader, struct chunk_header *header, struct bytes *payload)
{
    uint64_t start = reader->source->offset;
    bool found;
    while (!(found = peek_chunk(reader, header, payload))) {
        struct bytes next = source_peek(reader->source, 1);
        if (!next.size)
            break;
        const char *candidate = memchr(next.data + 1, CHUNK_MAGIC[0], next.size - 1);
        source_skip(reader->source, candidate ? (size_t)(candidate - next.data) : next.size);
    }
    if (reader->source->offset > start)
        note_damage(reader, "%s unreadable bytes at offset %" PRIu64,
                    show_count(reader->source->offset - start).text, start);
    return found;
}

static void check_continuity(struct reader *reader, const struct chunk_header *header)
{
    uint32_t sequence = le32toh(header->sequence), expected = reader->inside_stream ? reader->sequence : 0;
    if (header->flags & CHUNK_FIRST) {
        if (reader->inside_stream)
            note_damage(reader, "a stream is cut short where the next begins");
    } else if (sequence > expected) {
        note_damage(reader, "%" PRIu32 " of its chunks missing before offset %" PRIu64, sequence - expected,
                    reader->source->offset);
    } else if (!reader->inside_stream || le32toh(header->previous) != reader->previous) {
        note_damage(reader, "the chunk at offset %" PRIu64 " is out of place", reader->source->offset);
    }
    reader->inside_stream = !(header->flags & CHUNK_LAST);
    reader->sequence = sequence + 1;
    reader->previous = le32toh(header->checksum);
}

static int load_chunk(struct reader *reader)
{
    struct chunk_header header;
    struct bytes payload;
    if (!find_chunk(reader, &header, &payload)) {
        if (reader->source->problem)
            note_damage(reader, "%s", reader->source->problem);
        if (reader->inside_stream)
            note_damage(reader, "the stream is cut short, so what followed is missing");
        reader->finished = true;
        return 0;
    }
    if (header.version != CHUNK_VERSION)
        return fail("%s: format version %d needs a newer KernelSight", reader->name, header.version);
    check_continuity(reader, &header);
    /* The payload stays in place until the next peek. */
    source_skip(reader->source, sizeof(header) + payload.size);
    reader->chunk =
        (struct cursor){(const uint8_t *)payload.data, (const uint8_t *)payload.data + payload.size};
    reader->strings.count = 0;
    reader->chunk_time = 0;
    return 0;
}

int reader_next(struct reader *reader, const struct event **event)
{
    *event = &reader->event;
    while (!reader->damage.size) {
        if (reader->chunk.at == reader->chunk.end) {
            if (reader->finished)
                return 0;
            if (load_chunk(reader) < 0)
                return -1;
            continue;
        }
        int result = decode_record(reader);
        if (result > 0) {
            reader->last_time = reader->event.time;
            return 1;
        }
        if (result < 0) {
            note_damage(reader, "a malformed record before offset %" PRIu64, reader->source->offset);
            reader->chunk.at = reader->chunk.end;
        }
    }
    buf_cleanup(&reader->reported);
    reader->reported = reader->damage;
    reader->damage = (struct buf){0};
    reader->event = (struct event){
        .type = EVENT_DAMAGE, .time = reader->last_time, .damage = {.reason = buf_text(&reader->reported)}};
    return 1;
}

struct reader *reader_new(struct source *source, const char *name)
{
    struct reader *reader = NEW(struct reader);
    reader->source = source;
    reader->name = xstrdup(name);
    return reader;
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    buf_cleanup(&reader->damage);
    buf_cleanup(&reader->reported);
    free(reader->strings.at);
    free(reader->name);
    free(reader);
}
