/* Buffered bytes from somewhere: a descriptor, a decompressor, a bundle's member. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

struct source {
    /* Returns some bytes, 0 at the end, or -1 with an error. */
    ssize_t (*pull)(struct source *source, char *data, size_t size);
    void (*release)(struct source *source); /* frees the object that embeds this one; may be NULL */
    struct buf held;
    size_t used;
    uint64_t offset; /* of the next byte */
    bool ended;
    char *problem; /* why it ended early */
};

/* The next bytes, without consuming them: at least `size` unless the source ends first. */
struct bytes source_peek(struct source *source, size_t size);
void source_skip(struct source *source, size_t size);
bool source_starts_with(struct source *source, size_t offset, const char *magic);
void source_free(struct source *source);
DEFINE_CLEANUP(source)

/* Called before a read that may wait, and every 50 ms while a pipe keeps delivering. */
struct idle_hook {
    void (*call)(void *context);
    void *context;
};

/* Opens a file, or standard input for "-". `idle` is borrowed and may be NULL. */
struct source *source_open(const char *path, const struct idle_hook *idle);
/* Reads a scratch file from its start, through a descriptor of its own. */
struct source *source_of_file(int fd);
/* Copies `bytes`. */
struct source *source_of_bytes(struct bytes bytes);
/* Takes over `inner`, and decompresses it if it is zstd. */
struct source *source_decompress(struct source *inner);

/*
 * Ctrl-C reaches every tool of a pipeline at once. After this call the first SIGINT or SIGTERM gives the
 * tools upstream a few seconds to finish their streams, and then ends our pipes as if they were cut.
 */
void source_outlast_interrupt(void);
