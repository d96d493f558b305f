/* The one definition of which events change a file. */
#pragma once

#include "stream/event.h"

struct change {
    const char *path; /* NULL if the event changed nothing; for a rename or link, the new name */
    const char *requested;
    uint64_t device, inode;
    bool removed; /* the file no longer had that name */
};

/* A shared writable mapping counts, though it is only a possible change. */
struct change event_change(const struct event *event);
