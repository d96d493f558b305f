/*
 * Encodes events as a stream; chunk.h outlines the format.
 *
 * An event is built in `record` and then appended to `chunk`. A string that is new to the chunk is appended
 * to `chunk` at once, so its record precedes the event that refers to it.
 */
#include "evidence/stream/writer.h"

#include <endian.h>

#include "base/error.h"
#include "base/map.h"
#include "evidence/stream/chunk.h"

#define CHUNK_TARGET (128 * KIB) /* a chunk is emitted once it has this size */
#define STRING_CACHE_SLOTS 4096

/* An entry of a direct-mapped cache of the string table. A string that was evicted is simply added again. */
struct interned_string {
    uint32_t sequence;     /* of the chunk that has it; the entry is stale in any other */
    uint32_t number;       /* its index in that chunk's string table */
    uint32_t offset, size; /* of its bytes in writer.chunk; the offset is 0 in an unused entry */
};

struct writer {
    struct sink sink;
    chunk_consumer *consume;
    void *context;
    struct buf chunk; /* space for the header, then the records so far */
    struct buf record;
    uint32_t sequence, previous_checksum, string_count;
    int64_t time; /* of the chunk's previous event */
    struct interned_string string_cache[STRING_CACHE_SLOTS];
};

/* The index of `text` in the chunk's string table, to which it is added if need be. */
static uint32_t intern(struct writer *writer, struct bytes text)
{
    struct interned_string *entry = &writer->string_cache[hash_bytes_stable(text) % STRING_CACHE_SLOTS];
    if (entry->offset && entry->sequence == writer->sequence &&
        bytes_equal((struct bytes){writer->chunk.data + entry->offset, entry->size}, text))
        return entry->number;

    /* The record is a byte for its type, the text and a NUL. */
    buf_varint(&writer->chunk, text.size + 2);
    buf_char(&writer->chunk, STRING_RECORD);
    *entry = (struct interned_string){.sequence = writer->sequence,
                                      .number = writer->string_count++,
                                      .offset = writer->chunk.size,
                                      .size = text.size};
    buf_add(&writer->chunk, text.data, text.size);
    buf_char(&writer->chunk, '\0');
    return entry->number;
}

static void put_number(struct writer *writer, uint64_t key, uint64_t number)
{
    buf_varint(&writer->record, key);
    buf_varint(&writer->record, number);
}

static void put_bytes(struct writer *writer, uint64_t key, struct bytes bytes)
{
    if (key_wire(key) == WIRE_STRING) {
        put_number(writer, key, intern(writer, bytes));
    } else {
        put_number(writer, key, bytes.size);
        buf_add(&writer->record, bytes.data, bytes.size);
    }
}

/* A field that is zero or empty is left out. */
static void put_field(struct writer *writer, const struct event *event, const struct field *field, size_t tag)
{
    enum wire wire = field_wire(field);
    if (!wire_is_number(wire)) {
        struct bytes bytes = field_bytes(event, field);
        if (bytes.size)
            put_bytes(writer, field_key(tag, wire), bytes);
        return;
    }

    uint64_t number = field_number(event, field);
    if (!number)
        return;
    if (field->kind == FIELD_MOMENT)
        number -= (uint64_t)event->time;
    put_number(writer, field_key(tag, wire), wire == WIRE_SIGNED ? zigzag((int64_t)number) : number);
}

static int emit_chunk(struct writer *writer, uint8_t flags)
{
    struct chunk_header header = {.version = CHUNK_VERSION,
                                  .flags = flags | (writer->sequence ? 0 : CHUNK_FIRST)};
    struct bytes whole = buf_bytes(&writer->chunk);
    struct bytes payload = {whole.data + sizeof(header), whole.size - sizeof(header)};

    memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
    header.size = htole32(payload.size);
    header.sequence = htole32(writer->sequence++);
    header.previous = htole32(writer->previous_checksum);
    header.header_check = htole16(chunk_header_check(&header));
    writer->previous_checksum = chunk_checksum(&header, payload);
    header.checksum = htole32(writer->previous_checksum);
    memcpy(writer->chunk.data, &header, sizeof(header));

    writer->chunk.size = sizeof(header);
    writer->string_count = 0;
    writer->time = 0;
    return writer->consume(writer->context, whole);
}

static int write_event(struct sink *sink, const struct event *event)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    const struct schema *schema = schema_of(event->type);
    writer->record.size = 0;
    buf_varint(&writer->record, event->type);
    buf_varint(&writer->record, zigzag(time_between(writer->time, event->time)));
    writer->time = event->time;

    if (event->pid)
        put_number(writer, field_key(TAG_PID, WIRE_UNSIGNED), event->pid);
    if (event->tid)
        put_number(writer, field_key(TAG_TID, WIRE_UNSIGNED), event->tid);
    for (size_t i = 0; schema && i < schema->field_count; i++)
        put_field(writer, event, &schema->fields[i], FIRST_FIELD_TAG + i);
    for (size_t i = 0; i < event->unknown_count; i++) {
        const struct unknown_field *field = &event->unknown[i];
        if (wire_is_number(key_wire(field->key)))
            put_number(writer, field->key, field->number);
        else
            put_bytes(writer, field->key, field->bytes);
    }

    buf_varint(&writer->chunk, writer->record.size);
    buf_add(&writer->chunk, writer->record.data, writer->record.size);
    if (writer->chunk.size > CHUNK_LIMIT)
        return fail("an event is larger than the format's limit of %s", show_size(CHUNK_LIMIT).text);
    return writer->chunk.size >= CHUNK_TARGET ? emit_chunk(writer, 0) : 0;
}

struct writer *writer_new(chunk_consumer *consume, void *context)
{
    struct writer *writer = NEW(struct writer);
    writer->sink.take = write_event;
    writer->consume = consume;
    writer->context = context;
    buf_add(&writer->chunk, &(struct chunk_header){0}, sizeof(struct chunk_header));
    return writer;
}

struct sink *writer_sink(struct writer *writer)
{
    return &writer->sink;
}

int writer_flush(struct writer *writer)
{
    return writer->chunk.size > sizeof(struct chunk_header) ? emit_chunk(writer, 0) : 0;
}

int writer_finish(struct writer *writer)
{
    /* CHUNK_LAST goes on an empty chunk, so that a stream that lacks only its last bytes loses no event. */
    return writer_flush(writer) < 0 ? -1 : emit_chunk(writer, CHUNK_LAST);
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    buf_cleanup(&writer->chunk);
    buf_cleanup(&writer->record);
    free(writer);
}
