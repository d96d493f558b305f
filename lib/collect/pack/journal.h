/* Writes the events and the blobs of a pack. After a failure it does nothing, and the status says why. */
#pragma once

#include "collect/pack/setup.h"

struct journal;

/* What is left for contents that a replay does not need, and that are kept only to be looked at. */
struct spare_room {
    int64_t text, binary;
};

#define SPARE_ROOM ((struct spare_room){32 * MIB, 4 * MIB})

struct stored_contents {
    enum omission omitted; /* if this is OMISSION_NONE, the other two are set */
    struct digest sha256;
    uint64_t size;
};

struct journal *journal_new(const struct pack_setup *setup);
void journal_emit(struct journal *journal, struct event *event);
/* Adds a pack_gap event, unless there is one with the same reason. */
void journal_gap(struct journal *journal, bool minor, const char *format, ...) PRINTF(3, 4);

/* Stores the contents of the open file `fd`, whose paths are `names`. With `room`, they are stored only if
 * they are small and fit. */
struct stored_contents journal_store(struct journal *journal, int fd, const strings *names,
                                     struct spare_room *room);
/* Keeps every copy of this file out from now on. */
void journal_ban(struct journal *journal, int fd);
void journal_finish(struct journal *journal);
void journal_free(struct journal *journal);
