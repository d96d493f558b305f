/* Memory for copies of events that are freed in roughly the order in which they were made. It has no lock. */
#pragma once

#include "evidence/stream/event.h"

struct arena_block;

/* Empty when zeroed. */
struct event_arena {
    struct arena_block *current;
    struct arena_block *spare; /* a list of empty blocks */
    size_t spare_count;
};

struct arena_event {
    struct event *event;
    struct arena_block *block; /* NULL if the event has an allocation of its own */
    size_t size;
};

/* Makes the same copy as event_clone(). */
void event_arena_copy(struct event_arena *arena, const struct event *event, struct arena_event *copy);
/* Makes a copy outside any arena, which event_arena_release() takes all the same. */
void event_arena_copy_outside(const struct event *event, struct arena_event *copy);
void event_arena_release(struct event_arena *arena, const struct arena_event *copy);
/* Every copy must have been released. */
void event_arena_cleanup(struct event_arena *arena);
