/*
 * A process with other mounts than ours has other names for the same files. Claims use our names, so every
 * path is translated: to a place in a file system, and from there to where we have that mounted.
 */
#pragma once

#include "base/buf.h"
#include "sys/mounts.h"

struct views;

/* A file that was reached through other mounts. */
struct foreign_file {
    const char *shown; /* its path there */
    const char *inner; /* its path from the root of its file system */
    uint64_t device;
    uint32_t magic, mount_namespace; /* 0 is our own namespace, changed since we started */
};

struct translation {
    struct buf
        path; /* ours; PRIVATE_MARK and the shown one for a file system in memory that only they have */
    struct buf entry; /* an absolute path that stands for it even then */
    struct buf
        lower; /* in an overlay, the file of a lower layer that it hides or is; empty if there is none */
};

struct views *views_new(void);
/* False if the file is stored somewhere unknown; the path is then the shown one. */
bool views_translate(struct views *views, const struct foreign_file *file, struct translation *result);
/* The same for a path without links in a namespace whose table is known. */
bool views_translate_path(struct views *views, uint32_t mount_namespace, const char *shown,
                          struct translation *result);
/* The mount of our own that a path without links leads to, or NULL. */
const struct mount_entry *views_own_mount(const struct views *views, const char *path);
/* Takes over the table. */
void views_set_table(struct views *views, uint32_t mount_namespace, mounts *table);
/* Notes the layers, as shown in the namespace, of an overlay just mounted at `point`. `upper` may be NULL. */
void views_add_overlay(struct views *views, uint32_t mount_namespace, const char *point, const char *upper,
                       const strings *lowers);
void views_free(struct views *views);

void translation_cleanup(struct translation *translation);
