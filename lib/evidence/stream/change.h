/* The one definition of which events change a file. */
#pragma once

#include "evidence/stream/event.h"

struct change {
    const char *path;      /* NULL if the event changed nothing; for a rename or link, the new name */
    const char *requested; /* the path as the program gave it */
    uint64_t device, inode;
    bool removed; /* the file no longer had that name */
};

/* Whether the event says only that a file may have changed, as a shared writable mapping does. */
static inline bool change_is_only_possible(const struct event *event)
{
    return event->type == EVENT_MAP || event->type == EVENT_UNCONFIRMED ||
           (event->type == EVENT_OPEN && event->open.maybe_created && !event->open.truncated);
}

/* The file that the event changed or may have changed; see change_is_only_possible(). */
struct change event_change(const struct event *event);
