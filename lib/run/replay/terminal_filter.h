/*
 * Makes a stranger's output safe for a terminal. Some sequences make a terminal type an answer, which the
 * shell then reads, and others set the clipboard or the title. Only those that draw are passed on.
 */
#pragma once

#include "base/buf.h"

/* Set the flag, and leave the rest zeroed. */
struct terminal_filter {
    bool full_screen;   /* also pass what moves the cursor and clears the screen */
    struct buf pending; /* a sequence or a character that is not whole yet */
};

/* Appends what may be shown of `data`. With `last`, nothing is kept back. */
void terminal_filter_add(struct terminal_filter *filter, struct bytes data, bool last, struct buf *out);
void terminal_filter_cleanup(struct terminal_filter *filter);
