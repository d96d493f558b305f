/*
 * The data is a row of varints: the pid, the tid, the time, a mask of the fields that differ from the base,
 * and those fields. The time and the numbers are differences from the base. A string is its size, its bytes
 * and a NUL.
 */
#include "evidence/stream/packed_event.h"

#include "evidence/stream/chunk.h"

/* The most that the pid, the tid, the time and the mask take. */
#define HEAD_SIZE (4 * VARINT_MAX_SIZE)

struct packed_event {
    const struct event *base;
    char data[];
};

static uint64_t take_varint(const char **at)
{
    uint64_t value = 0;

    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = (uint8_t)(*at)[0];

        (*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static bool field_differs(const struct event *event, const struct event *base, const struct field *field)
{
    switch (field_wire(field)) {
    case WIRE_STRING:
        return !streq(*(const char **)field_in(event, field), *(const char **)field_in(base, field));
    case WIRE_BYTES:
        return !bytes_equal(field_bytes(event, field), field_bytes(base, field));
    default:
        return field_number(event, field) != field_number(base, field);
    }
}

static char *put_field(char *at, const struct event *event, const struct event *base,
                       const struct field *field)
{
    if (wire_is_number(field_wire(field)))
        return put_varint(at, zigzag((int64_t)(field_number(event, field) - field_number(base, field))));

    struct bytes bytes = field_bytes(event, field);
    at = put_varint(at, bytes.size);
    if (bytes.size)
        at = mempcpy(at, bytes.data, bytes.size);
    *at = '\0';
    return at + 1;
}

struct packed_event *event_pack(struct arena *arena, const struct event *event, const struct event *base)
{
    const struct schema *schema = schema_of(event->type);
    size_t room = sizeof(struct packed_event) + HEAD_SIZE;
    uint64_t mask = 0;

    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (!field_differs(event, base, field))
            continue;

        mask |= UINT64_C(1) << i;
        room +=
            VARINT_MAX_SIZE + (wire_is_number(field_wire(field)) ? 0 : field_bytes(event, field).size + 1);
    }

    AUTO_FREE struct packed_event *roomy = xrealloc(NULL, room, 1);
    char *at = roomy->data;

    roomy->base = base;
    at = put_varint(at, event->pid);
    at = put_varint(at, event->tid);
    at = put_varint(at, zigzag((int64_t)((uint64_t)event->time - (uint64_t)base->time)));
    at = put_varint(at, mask);
    for (; mask; mask &= mask - 1)
        at = put_field(at, event, base, &schema->fields[__builtin_ctzll(mask)]);

    size_t size = (size_t)(at - (char *)roomy);
    return memcpy(arena_alloc(arena, size), roomy, size);
}

/* The field in `event` has the value of the base when this is called. */
static void take_field(const char **at, struct event *event, const struct field *field)
{
    uint64_t number = take_varint(at);
    void *value = field_in(event, field);

    if (field->kind == FIELD_BOOL) {
        *(bool *)value = !*(bool *)value;
    } else if (wire_is_number(field_wire(field))) {
        *(uint64_t *)value += unzigzag(number);
    } else {
        if (field_wire(field) == WIRE_STRING)
            *(const char **)value = *at;
        else
            *(struct bytes *)value = (struct bytes){*at, number};
        *at += number + 1;
    }
}

void event_unpack(const struct packed_event *packed, struct event *event)
{
    const struct schema *schema = schema_of(packed->base->type);
    const char *at = packed->data;

    memcpy(event, packed->base, offsetof(struct event, body) + schema->size);
    event->unknown_count = 0;
    event->pid = (uint32_t)take_varint(&at);
    event->tid = (uint32_t)take_varint(&at);
    event->time = (int64_t)((uint64_t)event->time + unzigzag(take_varint(&at)));

    for (uint64_t mask = take_varint(&at); mask; mask &= mask - 1)
        take_field(&at, event, &schema->fields[__builtin_ctzll(mask)]);
}
