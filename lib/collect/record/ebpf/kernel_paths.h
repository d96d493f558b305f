/* The kernel's own copies of a call's paths, which bpf/filename.bpf.h sends ahead of the call. */
#pragma once

#include "base/map.h"
#include "bpf/record.h"
#include "collect/record/tracker/call.h"

/* Zero it to begin. */
struct kernel_paths {
    struct map by_owner;        /* those that wait for their call, by record.filename.owner */
    struct path_copies *in_use; /* those that the latest call points to */
};

/* Takes a RECORD_FILENAME. `text` is NULL if it could not be read. */
void kernel_paths_add(struct kernel_paths *paths, const struct record *record, const char *text);

/* The strings that these two leave in the call last until either is called again. */

/* Gives an io_uring operation its paths. */
void kernel_paths_fill(struct kernel_paths *paths, struct call *call);
/* Corrects a path that was rewritten during a system call. Returns false if it is not clear what the kernel
 * used. */
bool kernel_paths_check(struct kernel_paths *paths, struct call *call);

void kernel_paths_cleanup(struct kernel_paths *paths);
