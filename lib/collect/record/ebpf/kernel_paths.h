/* The kernel's own copies of paths, which arrive ahead of the call that they belong to. */
#pragma once

#include "base/map.h"
#include "collect/record/tracker/call.h"

struct copies {
    struct map by_owner;
    struct copied *in_use;
};

void copies_add(struct copies *copies, const struct record *record, const char *text);
/* Gives an io_uring operation its paths. These two leave strings in the call that last until the next one. */
void copies_fill(struct copies *copies, struct call *call);
/* Corrects a path that was rewritten during a system call. False if it is not clear what the kernel used. */
bool copies_check(struct copies *copies, struct call *call);
void copies_cleanup(struct copies *copies);
