/*
 * Decodes a stream; chunk.h outlines the format.
 *
 * The input is not trusted. No record is decoded before the checksum of its whole chunk has been verified.
 * After bytes that are not an intact chunk, the reader scans for the next CHUNK_MAGIC that begins one.
 * Whatever it finds wrong on the way is collected in `damage`, and returned as one `damage` event before the
 * next real event.
 */
#include "evidence/stream/reader.h"

#include <endian.h>
#include <inttypes.h>

#include "base/error.h"
#include "evidence/stream/chunk.h"

/* Limits that keep a hostile stream from costing much more than its size. */
#define UNKNOWN_FIELD_LIMIT 256
#define STRING_LIMIT (256 * 1024)
/*
 * Overlapping false headers could have the same bytes checksummed again and again. The bytes of chunks that
 * fail their checksum may add up to this allowance plus this multiple of the input so far.
 */
#define FALSE_CHUNK_ALLOWANCE (64 * MIB)
#define FALSE_CHUNK_FACTOR 4

enum decoded_record {
    DECODED_MALFORMED,
    DECODED_STRING,
    DECODED_EVENT,
};

struct cursor {
    const uint8_t *at, *end;
};

struct reader {
    struct source *source;
    char *name;
    bool finished;

    /* The current chunk. */
    struct cursor chunk; /* the records that have not been decoded yet */
    VEC(const char *) strings;
    int64_t chunk_time; /* what the next event's time is relative to */

    /* What the next chunk's header should continue. */
    bool inside_stream; /* a chunk has been read, and it lacked CHUNK_LAST */
    uint32_t next_sequence, previous_checksum;

    uint64_t false_chunk_bytes;
    struct buf damage;          /* the problems that have not been reported yet */
    struct buf reported_damage; /* the reason of the last `damage` event, which borrows it */

    /* The event that reader_next() returns. */
    int64_t last_time;
    struct event event;
    struct unknown_field unknown[UNKNOWN_FIELD_LIMIT];
};

static inline bool read_varint(struct cursor *cursor, uint64_t *value)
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

/* Returns false if the value is malformed. */
static inline bool store_field(struct event *event, const struct field *field, uint64_t number,
                               struct bytes bytes)
{
    void *value = field_in(event, field);
    switch (field_wire(field)) {
    case WIRE_UNSIGNED:
        if (field->kind == FIELD_BOOL)
            *(bool *)value = number;
        else
            *(uint64_t *)value = number;
        return true;
    case WIRE_SIGNED:
        /* A moment is stored relative to the event's time. */
        *(uint64_t *)value = unzigzag(number) + (field->kind == FIELD_MOMENT ? (uint64_t)event->time : 0);
        return true;
    case WIRE_STRING:
        *(const char **)value = bytes.data;
        return true;
    default:
        *(struct bytes *)value = bytes;
        return field->kind != FIELD_LIST || !bytes.size || bytes.data[bytes.size - 1] == '\0';
    }
}

/* Reads a field's key and value. For WIRE_STRING it leaves bytes.size at 0, to save a strlen(). */
static inline bool read_field(const struct reader *reader, struct cursor *record,
                              struct unknown_field *stored)
{
    if (!read_varint(record, &stored->key) || !read_varint(record, &stored->number))
        return false;

    stored->bytes = (struct bytes){0};
    if (key_wire(stored->key) == WIRE_STRING) {
        if (stored->number >= reader->strings.count)
            return false;
        stored->bytes.data = reader->strings.at[stored->number];
    } else if (key_wire(stored->key) == WIRE_BYTES) {
        if (stored->number > (size_t)(record->end - record->at))
            return false;
        stored->bytes = (struct bytes){(const char *)record->at, stored->number};
        record->at += stored->number;
    }
    return true;
}

static bool decode_fields(struct reader *reader, struct cursor record)
{
    struct event *event = &reader->event;
    const struct schema *schema = schema_of(event->type);
    size_t known_count = schema ? schema->field_count : 0;
    if (schema)
        memcpy((char *)event + offsetof(struct event, body), schema->blank, schema->size);

    while (record.at < record.end) {
        struct unknown_field stored;
        if (!read_field(reader, &record, &stored))
            return false;

        uint64_t index = key_tag(stored.key) - FIRST_FIELD_TAG; /* A lower tag wraps to a huge index. */
        if (index < known_count) {
            const struct field *field = &schema->fields[index];
            if (field_wire(field) != key_wire(stored.key) ||
                !store_field(event, field, stored.number, stored.bytes))
                return false;
        } else if (stored.key == field_key(TAG_PID, WIRE_UNSIGNED)) {
            event->pid = (uint32_t)stored.number;
        } else if (stored.key == field_key(TAG_TID, WIRE_UNSIGNED)) {
            event->tid = (uint32_t)stored.number;
        } else if (event->unknown_count < UNKNOWN_FIELD_LIMIT) {
            if (key_wire(stored.key) == WIRE_STRING)
                stored.bytes = bytes_of(stored.bytes.data);
            reader->unknown[event->unknown_count++] = stored;
        } else {
            return false;
        }
    }
    return true;
}

/* Decodes the chunk's next record into reader->strings or reader->event. */
static enum decoded_record decode_record(struct reader *reader)
{
    uint64_t size;
    if (!read_varint(&reader->chunk, &size) || size > (size_t)(reader->chunk.end - reader->chunk.at))
        return DECODED_MALFORMED;
    struct cursor record = {reader->chunk.at, reader->chunk.at + size};
    reader->chunk.at = record.end;

    uint64_t type;
    if (!read_varint(&record, &type) || type > UINT32_MAX)
        return DECODED_MALFORMED;
    if (type == STRING_RECORD) {
        if (record.at == record.end || record.end[-1] != '\0' || reader->strings.count == STRING_LIMIT)
            return DECODED_MALFORMED;
        vec_push(&reader->strings, (const char *)record.at);
        return DECODED_STRING;
    }

    uint64_t time_delta;
    if (!read_varint(&record, &time_delta))
        return DECODED_MALFORMED;
    reader->chunk_time = (int64_t)((uint64_t)reader->chunk_time + unzigzag(time_delta));

    struct event *event = &reader->event;
    event->type = (uint32_t)type;
    event->time = reader->chunk_time;
    event->pid = 0;
    event->tid = 0;
    event->unknown = reader->unknown;
    event->unknown_count = 0;
    return decode_fields(reader, record) ? DECODED_EVENT : DECODED_MALFORMED;
}

static PRINTF(2, 3) void note_damage(struct reader *reader, const char *format, ...)
{
    if (reader->damage.size)
        buf_puts(&reader->damage, "; ");
    else
        buf_printf(&reader->damage, "%s: ", reader->name);

    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&reader->damage, format, arguments);
    va_end(arguments);
}

/* Whether a whole and intact chunk comes next in the source. It consumes nothing. */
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
        reader->false_chunk_bytes > FALSE_CHUNK_ALLOWANCE + FALSE_CHUNK_FACTOR * reader->source->offset)
        return false;

    if (le32toh(header->checksum) == chunk_checksum(header, *payload))
        return true;
    reader->false_chunk_bytes += size;
    return false;
}

/* Skips to the next intact chunk; false at the end of the input. */
static bool find_chunk(struct reader *reader, struct chunk_header *header, struct bytes *payload)
{
    uint64_t start = reader->source->offset;
    bool found = peek_chunk(reader, header, payload);
    while (!found) {
        struct bytes next = source_peek(reader->source, 1);
        if (!next.size)
            break;
        const char *candidate = memchr(next.data + 1, CHUNK_MAGIC[0], next.size - 1);
        source_skip(reader->source, candidate ? (size_t)(candidate - next.data) : next.size);
        found = peek_chunk(reader, header, payload);
    }

    if (reader->source->offset > start)
        note_damage(reader, "%s unreadable bytes at offset %" PRIu64,
                    show_count(reader->source->offset - start).text, start);
    return found;
}

static void check_continuity(struct reader *reader, const struct chunk_header *header)
{
    uint32_t sequence = le32toh(header->sequence);
    uint32_t expected = reader->inside_stream ? reader->next_sequence : 0;
    if (header->flags & CHUNK_FIRST) {
        if (reader->inside_stream)
            note_damage(reader, "a stream is cut short where the next begins");
    } else if (sequence > expected) {
        note_damage(reader, "%" PRIu32 " of its chunks missing before offset %" PRIu64, sequence - expected,
                    reader->source->offset);
    } else if (!reader->inside_stream || le32toh(header->previous) != reader->previous_checksum) {
        note_damage(reader, "the chunk at offset %" PRIu64 " is out of place", reader->source->offset);
    }

    reader->inside_stream = !(header->flags & CHUNK_LAST);
    reader->next_sequence = sequence + 1;
    reader->previous_checksum = le32toh(header->checksum);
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

    /* The payload stays in place until the next source_peek(). */
    source_skip(reader->source, sizeof(header) + payload.size);
    reader->chunk =
        (struct cursor){(const uint8_t *)payload.data, (const uint8_t *)payload.data + payload.size};
    reader->strings.count = 0;
    reader->chunk_time = 0;
    return 0;
}

static void make_damage_event(struct reader *reader)
{
    buf_cleanup(&reader->reported_damage);
    reader->reported_damage = reader->damage;
    reader->damage = (struct buf){0};
    reader->event = (struct event){.type = EVENT_DAMAGE,
                                   .time = reader->last_time,
                                   .damage = {.reason = buf_text(&reader->reported_damage)}};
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

        enum decoded_record decoded = decode_record(reader);
        if (decoded == DECODED_EVENT) {
            reader->last_time = reader->event.time;
            return 1;
        }
        if (decoded == DECODED_MALFORMED) {
            note_damage(reader, "a malformed record before offset %" PRIu64, reader->source->offset);
            reader->chunk.at = reader->chunk.end;
        }
    }

    make_damage_event(reader);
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
    buf_cleanup(&reader->reported_damage);
    free(reader->strings.at);
    free(reader->name);
    free(reader);
}
