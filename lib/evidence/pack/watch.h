/* Takes the pack out of evidence that is being read for its events, without keeping what is not needed. */
#pragma once

#include "evidence/pack/pack.h"

/* Empty when zeroed. */
struct pack_watch {
    /* Set by the caller. `needs_contents` is asked once the index has been read, and NULL means no. */
    bool (*needs_contents)(const struct pack *pack);
    bool needs_input;

    struct pack *pack;
    uint64_t input_size;     /* of the command's standard input, kept or not */
    struct input_hooks next; /* gets the other attachments */
};

/* Call it after any other attachment hook has been set. */
void pack_watch_start(struct pack_watch *watch, struct input *input);
/* For `needs_contents`. */
bool pack_always_needs_contents(const struct pack *pack);
/* Call it after the last event. Returns NULL with a message unless there is a pack that can be trusted. */
const struct pack *pack_watch_finish(const struct pack_watch *watch, const struct input *input);
void pack_watch_cleanup(struct pack_watch *watch);
