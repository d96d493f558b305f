#include "evidence/stream/writer.h"

#include <endian.h>

#include "base/error.h"
#include "base/map.h"
#include "evidence/stream/chunk.h"

#define CHUNK_TARGET (128 * KIB)
#define TABLE_SLOTS 4096

/* A string already defined in this chunk. A collision only means that it is defined again. */
struct known_string {
    uint32_t sequence, number, at, size;
};

struct writer {
    struct sink sink;
    chunk_consumer *consume;
    void *context;
    struct buf chunk, record;
    uint32_t sequence, previous, string_count;
    int64_t time;
    struct known_string table[TABLE_SLOTS];
};

static uint32_t intern(struct writer *writer, struct bytes text)
{
    struct known_string *known = &writer->table[hash_bytes_stable(text) % TABLE_SLOTS];
    if (known->at && known->sequence == writer->sequence &&
        bytes_equal((struct bytes){writer->chunk.data + known->at, known->size}, text))
        return known->number;
    buf_varint(&writer->chunk, text.size + 2);
    buf_char(&writer->chunk, STRING_RECORD);
    *known = (struct known_string){.sequence = writer->sequence,
                                   .number = writer->string_count++,
                                   .at = writer->chunk.size,
                                   .size = text.size};
    buf_add(&writer->chunk, text.data, text.size);
    buf_char(&writer->chunk, '\0');
    return known->number;
}

static void put_number(struct writer *writer, uint64_t key, uint64_t number)
{
    buf_varint(&writer->record, key);
    buf_varint(&writer->record, number);
}

static void put_bytes(struct writer *writer, uint64_t key, struct bytes bytes)
{
    put_number(writer, key, (key & 3) == WIRE_STRING ? intern(writer, bytes) : bytes.size);
    if ((key & 3) == WIRE_BYTES)
        buf_add(&writer->record, bytes.data, bytes.size);
}

static void put_field(struct writer *writer, const struct event *event, const struct field *field, size_t tag)
{
    enum wire wire = field_wire(field);
    if (wire >= WIRE_STRING) {
        struct bytes bytes = field_bytes(event, field);
        if (bytes.size)
            put_bytes(writer, tag << 2 | wire, bytes);
        return;
    }
    uint64_t number = field_number(event, field);
    if (!number)
        return;
    if (field->kind == FIELD_MOMENT)
        number -= (uint64_t)event->time;
    put_number(writer, tag << 2 | wire, wire == WIRE_SIGNED ? zigzag((int64_t)number) : number);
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
    header.previous = htole32(writer->previous);
    header.header_check = htole16(chunk_header_check(&header));
    writer->previous = chunk_checksum(&header, payload);
    header.checksum = htole32(writer->previous);
    memcpy(writer->chunk.data, &header, sizeof(header));
    writer->chunk.size = sizeof(header);
    writer->string_count = 0;
    writer->time = 0;
    return writer->consume(writer->context, whole);
}

static int take(struct sink *sink, const struct event *event)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    const struct schema *schema = schema_of(event->type);
    writer->record.size = 0;
    put_number(writer, event->type, zigzag(time_between(writer->time, event->time)));
    writer->time = event->time;
    if (event->pid)
        put_number(writer, TAG_PID << 2, event->pid);
    if (event->tid)
        put_number(writer, TAG_TID << 2, event->tid);
    for (size_t i = 0; schema && i < schema->field_count; i++)
        put_field(writer, event, &schema->fields[i], FIRST_FIELD_TAG + i);
    for (size_t i = 0; i < event->unknown_count; i++) {
        const struct unknown_field *field = &event->unknown[i];
        if ((field->key & 3) >= WIRE_STRING)
            put_bytes(writer, field->key, field->bytes);
        else
            put_number(writer, field->key, field->number);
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
    writer->sink.take = take;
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
    /* The mark has a chunk of its own, so that a stream that lacks only its last bytes loses no event. */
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
