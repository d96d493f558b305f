/* The parallel lists that describe frames in a `sample` event and a `jit_names` event. */
#pragma once

#include "collect/symbols/unwind.h"

/* Empty when zeroed. */
struct frame_lists {
    struct buf stack, libraries, lines, addresses;
    bool has_lines, has_addresses; /* otherwise that list has only empty items, and is left out */
};

void frame_lists_add_native(struct frame_lists *lists, const char *function, const char *library);
void frame_lists_add(struct frame_lists *lists, const struct frame *frame);
void frame_lists_clear(struct frame_lists *lists);
void frame_lists_cleanup(struct frame_lists *lists);
