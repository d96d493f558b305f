/* Copies of the text files of a replay's root, in which gdb finds sources. */
#pragma once

#include "base/map.h"

struct source_copies {
    char *directory; /* a private temporary one, or NULL */
    char *top;       /* below that: what stands for the root */
    char *start;     /* beside it: a link to what stands for the recorded directory */

    struct map seen; /* a struct seen_file, by its path in the root */
    uint64_t size;
    bool is_full; /* a limit has left some out */
};

/* Zero `copies` first. `recorded_directory` is a path in the root. */
int source_copies_open(struct source_copies *copies, const char *recorded_directory);
/* Copies what is new or has changed. */
void source_copies_update(struct source_copies *copies, int root);
/* Removes them. */
void source_copies_cleanup(struct source_copies *copies);
