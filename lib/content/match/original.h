/*
 * The original is the file or tree that a claim names as its source, as it was before the run. We keep its
 * names and a copy of its bytes, and search the run's output for them.
 */
#pragma once

#include <sys/types.h>

#include "base/digest.h"
#include "base/map.h"
#include "base/units.h"

#define ORIGINAL_PEEK_LIMIT (8 * KIB)

/* One name at or below a root. */
struct tree_entry {
    char *name;   /* relative to the root; "" for the root itself */
    mode_t type;  /* the S_IFMT bits */
    char *target; /* of a symbolic link */
    bool has_children;
    size_t file; /* in an original, the number of a regular file in `files` */
};

struct tree {
    char *root; /* without symbolic links */
    VEC(struct tree_entry) entries;
};

/*
 * Lists the root first, then what is below it in order. Sockets are left out, as every archiver does. A link
 * is followed only if it is `path` itself. After a failure the tree holds what could be listed.
 */
int tree_list(const char *path, struct tree *tree);
/* The caller frees it. */
char *tree_path(const struct tree *tree, const struct tree_entry *entry);
void tree_cleanup(struct tree *tree);

struct original_file {
    uint64_t offset, size;
    const char *name;
    struct original_file *next_of_size;
    /* Equal files form a list, of which `content` is the head. It is NULL until they have been hashed. */
    struct original_file *content, *next_equal;
};

/* A file, or the files of a tree one after another. */
struct original {
    int fd;
    uint64_t size;
    int64_t mtime; /* if `fd` is the file itself and not a copy */
    char *path;    /* as the claim names it */
    int64_t taken; /* when it was copied, by the clock that file times use */
    struct tree tree;
    VEC(struct original_file) files;
    struct map by_size, by_digest;
    struct map encoded_prefixes; /* the first bytes of each file that is itself an archive or encoded */
    char *outside_link;          /* the name of a link that leads to bytes that are not in the tree */
    char *problem;
    struct {
        uint64_t offset;
        size_t size;
        char data[2 * ORIGINAL_PEEK_LIMIT];
    } cache;
};

/* NULL if the path does not exist. Any other failure is the original's `problem`. */
struct original *original_open(const char *path);
/* Sets `problem` if a file that was too large to copy has changed since. */
void original_check(struct original *original);
/*
 * Returns the bytes from `offset` on: at least `size` of them, unless the original ends first. `size` is at
 * most ORIGINAL_PEEK_LIMIT. The bytes are valid until the next call.
 */
struct bytes original_peek(struct original *original, uint64_t offset, size_t size);
/* Counts the leading bytes of `data` that equal the original from `offset` on. */
size_t original_count_equal(struct original *original, uint64_t offset, struct bytes data);
/*
 * Reads `size` bytes, or up to the end, and returns the count. Several threads may read at once. After -1,
 * call original_note_unreadable() on the thread that owns the original.
 */
ssize_t original_read(const struct original *original, char *data, size_t size, uint64_t offset);
void original_note_unreadable(struct original *original);
/* Sets the original's `problem`, unless it has one or `problem` is NULL. */
void original_note_problem(struct original *original, const char *problem);
/* The first file that has these bytes, or NULL. */
struct original_file *original_identify(struct original *original, uint64_t size,
                                        const struct digest *digest);
/* The first file that has the same bytes as this one. */
struct original_file *original_content(struct original *original, struct original_file *file);
/* Whether one of its files is an archive or in an encoding, and begins with these bytes. */
bool original_has_encoded_prefix(const struct original *original, struct bytes head);
/* Compresses samples with zstd, and returns the ratio of the sizes in thousandths. */
uint64_t original_compressibility(struct original *original);
void original_free(struct original *original);
