/* A claim's SRC, held so that it can be compared after the run even if the run removed or changed it. */
#pragma once

#include "base/digest.h"
#include "base/units.h"

struct original_file {
    uint64_t offset, size;
    bool hashed;
    struct digest digest;
};

/* A file, or the files of a tree one after another. */
struct original {
    int fd;
    uint64_t size;
    int64_t mtime; /* if `fd` is the file itself and not a copy */
    VEC(struct original_file) files;
    char *problem;
    struct {
        uint64_t offset;
        size_t size;
        char data[16 * KIB];
    } cache;
};

/* NULL if the path does not exist. Any other failure is the original's `problem`. */
struct original *original_open(const char *path);
/* Sets `problem` if a file that was too large to copy has changed since. */
void original_check(struct original *original);
/* Some bytes from `offset` on, at least `size` (up to 8 KB) if there are; valid until the next call. */
struct bytes original_peek(struct original *original, uint64_t offset, size_t size);
const struct digest *original_digest(struct original *original, struct original_file *file);
/* The size to which zstd brings samples of it, in thousandths. */
uint64_t original_compressibility(struct original *original);
void original_free(struct original *original);

/* The regular files at or below `path`, sorted. A link is followed only if it is `path` itself. */
int list_files(const char *path, strings *files);
