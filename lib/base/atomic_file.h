/*
 * A file that appears under its name only when it is complete. Until atomic_file_commit(), an older file of
 * that name stays as it is, and a crash leaves nothing behind.
 */
#pragma once

#include "base/held_path.h"

struct atomic_file {
    int fd; /* the caller writes to this */
    struct held_path *path;
    char *temporary_name; /* its name in path->directory, or NULL while it has none (O_TMPFILE) */
};

struct atomic_file *atomic_file_open(const char *path);
/* Syncs the file, renames it into place and syncs the directory. */
int atomic_file_commit(struct atomic_file *file);
/* Discards the file unless it was committed. */
void atomic_file_free(struct atomic_file *file);
DEFINE_CLEANUP(atomic_file)
