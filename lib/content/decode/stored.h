/* Bytes that can be read again and again, at any offset: a file, a flow in the spool, or scratch space. */
#pragma once

#include "evidence/stream/source.h"

struct stored_extent {
    uint64_t offset, size;
};

/* The concatenation of some extents of one file, or a range of that. */
struct stored {
    int fd;
    const struct stored_extent *extents;
    size_t count;
    uint64_t size;          /* may be less than the extents hold */
    uint64_t skipped;       /* how many bytes of the extents come before the first */
    const uint64_t *starts; /* for each extent, the sum of the sizes before it; needed if there are several */
};

/* The bytes from `start` up to `end`, or as many of them as there are. */
struct stored stored_range(const struct stored *stored, uint64_t start, uint64_t end);
/* Reads until `size` bytes or the end, and returns the count. */
ssize_t stored_read(const struct stored *stored, char *data, size_t size, uint64_t offset);

/* A source that reads stored bytes in order. If `key` is set, they are XORed with it, repeated. */
struct stored_reader {
    struct source source;
    struct stored stored;
    uint64_t done;
    struct bytes key;
};

struct stored_reader stored_reader_open(const struct stored *stored, uint64_t start, uint64_t end);
void stored_reader_cleanup(struct stored_reader *reader);

/* Collects bytes in a scratch file, which is made when the first one is written. Empty when zeroed. */
struct scratch {
    bool opened;
    int fd;
    struct stored_extent extent;
    struct buf pending;
    char *problem;
};

void scratch_add(struct scratch *scratch, struct bytes data);
/* Adds all that is left of `source`. */
void scratch_add_source(struct scratch *scratch, struct source *source);
/* What has been added; nothing if there was a `problem`. Valid as long as the scratch. */
struct stored scratch_stored(struct scratch *scratch);
void scratch_cleanup(struct scratch *scratch);
