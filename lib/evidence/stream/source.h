/*
 * A buffered reader of bytes from a descriptor, a decompressor or a member of a bundle. Callers look ahead
 * with source_peek() and consume with source_skip(). An error ends the source early and is kept in `problem`.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

struct source {
    /* Reads up to `size` bytes. Returns their count, 0 at the end, or -1 with an error message. */
    ssize_t (*pull)(struct source *source, char *data, size_t size);
    void (*release)(struct source *source); /* frees the object that embeds this one; may be NULL */
    struct buf held;                        /* the bytes that pull() has returned */
    size_t used;                            /* how many of those have been skipped */
    uint64_t offset;                        /* how many bytes have been skipped in all */
    bool ended;                             /* pull() has no more, though `held` may have */
    char *problem;                          /* the error message of pull(), or NULL */
};

/* The next bytes, without consuming them: at least `size` unless the source ends first. */
struct bytes source_peek(struct source *source, size_t size);
void source_skip(struct source *source, size_t size);
/* Consumes whatever bytes come next; false at the end. `*piece` is valid until the source is next read. */
bool source_next_piece(struct source *source, struct bytes *piece);
/* Whether `magic` comes `offset` bytes ahead. */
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
/* If `inner` is zstd, returns a source that owns and decompresses it. Otherwise returns `inner`. */
struct source *source_decompress(struct source *inner);

/*
 * Ctrl-C reaches every tool of a pipeline at once. After this call the first SIGINT or SIGTERM gives the
 * tools upstream a few seconds to finish their streams, and reading from a pipe then fails.
 */
void source_outlast_interrupt(void);
