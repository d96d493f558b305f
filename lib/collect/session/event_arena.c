/*
 * The timeline holds tens of thousands of events at a time, which is too many for malloc's per-thread cache.
 * Here they are laid one after the other in blocks, and a block is used again once all its events are
 * released.
 */
#include "collect/session/event_arena.h"

#include <malloc.h>
#include <stdalign.h>

#include "base/units.h"

#define BLOCK_SIZE (32 * KIB)
#define SPARE_BLOCK_LIMIT 128
/* An event is begun in a block only if this much is left, so that few turn out not to fit. */
#define MIN_ROOM (2 * KIB)

_Static_assert(sizeof(struct event) <= MIN_ROOM, "the event itself is copied without a check");

struct arena_block {
    struct arena_block *next_spare;
    size_t used, live_events;
    alignas(struct event) char bytes[BLOCK_SIZE];
};

static void retire(struct event_arena *arena, struct arena_block *block)
{
    if (arena->spare_count == SPARE_BLOCK_LIMIT) {
        free(block);
        return;
    }

    block->next_spare = arena->spare;
    arena->spare = block;
    arena->spare_count++;
}

static struct arena_block *block_with_room(struct event_arena *arena)
{
    struct arena_block *block = arena->current;
    if (block && !block->live_events)
        block->used = 0;
    if (block && BLOCK_SIZE - block->used >= MIN_ROOM)
        return block;

    /* The old block is retired when its last event is released. */
    block = arena->spare;
    if (block) {
        arena->spare = block->next_spare;
        arena->spare_count--;
    } else {
        block = xrealloc(NULL, 1, sizeof(*block));
    }
    block->used = 0;
    block->live_events = 0;
    arena->current = block;
    return block;
}

/* Copies the event and then its strings to `memory`. Returns their size, or 0 if it is more than `room`. */
static size_t copy_into(char *memory, size_t room, const struct event *event, const struct schema *schema)
{
    size_t size = offsetof(struct event, body) + schema->size;
    struct event *copy = memcpy(memory, event, size);

    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count; field++) {
        enum wire wire = field_wire(field);
        if (wire_is_number(wire))
            continue;

        /* `data` is the first member of struct bytes, so the same pointer serves a string and bytes. */
        const char **data = field_in(copy, field);
        size_t length = 0;
        if (wire == WIRE_BYTES)
            length = ((const struct bytes *)data)->size;
        else if (*data && **data)
            length = strlen(*data);

        if (!length) {
            *data = "";
            continue;
        }
        if (length >= room - size)
            return 0;

        *data = memcpy(memory + size, *data, length);
        memory[size + length] = '\0';
        size += length + 1;
    }
    return roundup(size, alignof(struct event));
}

void event_arena_copy_outside(const struct event *event, struct arena_event *copy)
{
    struct event *clone = event_clone(event);

    *copy = (struct arena_event){.event = clone, .size = malloc_usable_size(clone)};
}

void event_arena_copy(struct event_arena *arena, const struct event *event, struct arena_event *copy)
{
    const struct schema *schema = schema_of(event->type);
    struct arena_block *block = block_with_room(arena);
    char *memory = block->bytes + block->used;

    size_t size =
        schema && !event->unknown_count ? copy_into(memory, BLOCK_SIZE - block->used, event, schema) : 0;
    if (!size) {
        event_arena_copy_outside(event, copy);
        return;
    }

    block->used += size;
    block->live_events++;
    *copy = (struct arena_event){.event = (struct event *)memory, .block = block, .size = size};
}

void event_arena_release(struct event_arena *arena, const struct arena_event *copy)
{
    struct arena_block *block = copy->block;
    if (!block) {
        free(copy->event);
        return;
    }

    block->live_events--;
    if (!block->live_events && block != arena->current)
        retire(arena, block);
}

void event_arena_cleanup(struct event_arena *arena)
{
    free(arena->current);
    while (arena->spare) {
        struct arena_block *block = arena->spare;
        arena->spare = block->next_spare;
        free(block);
    }
    *arena = (struct event_arena){0};
}
