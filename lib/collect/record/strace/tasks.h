/*
 * A model of what the kernel keeps for each thread, rebuilt from its calls. As in the kernel, a task points
 * to a table of descriptors, which clone can share, and a descriptor to an open file description, which dup
 * and fork share.
 */
#pragma once

#include "base/map.h"
#include "collect/record/strace/mount_table.h"
#include "collect/record/tracker/call.h"

/* An open file description, or a working or root directory. */
struct description {
    size_t references;
    struct file_object object; /* it owns the paths */
    struct place place;        /* only in a mount namespace that the run has made; see places.c */
    struct endpoint endpoint;  /* `object.endpoint` points here if it is a socket */
    uint64_t position;
    const char *stream; /* in an imported log, "stdout" or "stderr" if it is the command's own */
    bool unknown_peer;  /* it is a socket, and the log does not say where it leads */
    bool confirmed;     /* it is a working directory whose path the log itself gives */
};

struct descriptor {
    struct description *description;
    bool cloexec;
};

/* The history of a descriptor is kept only if its number is below this. */
#define FD_HISTORY_LIMIT 64

struct fd_table {
    size_t references;
    struct map descriptors; /* by number */

    /* The history, for filter_check.c. The masks have a bit for each descriptor. */
    uint64_t ever_open;  /* it has been in the table */
    uint64_t maybe_open; /* a call that is not modelled may have made it */
    bool was_shared;     /* so the log's order of opens and closes may not be the kernel's */
};

/* The working and root directories are shared and copied as descriptors are, so they are kept in a second
 * struct fd_table, under these numbers. */
enum {
    DIRECTORY_WORKING,
    DIRECTORY_ROOT
};

/* What the next read or write must match to continue a batch of coalesced I/O; see transfers.c. */
struct batch_state {
    const struct syscall *syscall;
    uint64_t key; /* of the file; 0 if the batch cannot be continued */
    uint64_t error;
    uint64_t next_offset; /* a call that begins elsewhere counts as a seek */
};

struct task {
    uint32_t pid, tid, parent;
    uint32_t mount_namespace; /* 0 is the recorder's own; see namespaces.c */
    struct fd_table *files, *directories;
    struct batch_state batches[BATCH_SLOTS];
    uint64_t heap_start; /* the first result of brk, or 0 */
    bool traced;         /* the log has lines of its own for it */

    /* These come from its call to exit, for a log that has no notices of exits. */
    int64_t exited_at;
    int wait_status;
};

struct tasks {
    struct map by_tid;
    struct map descriptions; /* by key */
    uint64_t last_key;
    VEC(void *) retired; /* descriptions and paths that are gone, but that the current call may point to */
};

/* `parent` may be NULL. The flags are clone's. */
struct task *tasks_add(struct tasks *tasks, uint32_t tid, const struct task *parent, uint64_t flags);
/* Returns NULL if there is no such task. */
struct task *tasks_find(const struct tasks *tasks, uint32_t tid);
void tasks_remove(struct tasks *tasks, uint32_t tid);
/* Gives the task its own copies of the tables that the flags name. */
void tasks_unshare(struct tasks *tasks, struct task *task, uint64_t flags);
/* Makes a description from a copy of `object`, with no place. The caller must put it in a table. */
struct description *tasks_describe(struct tasks *tasks, const struct file_object *object);
/* Updates the paths of open files after a rename or, if `to` is NULL, a removal. */
void tasks_move(struct tasks *tasks, const char *from, const char *to, bool exchanged);
/* Gives a description's object the path `prefix` + `rest`. The old path lasts until the call has ended. */
void tasks_replace_path(struct tasks *tasks, struct file_object *object, const char *prefix,
                        const char *rest);
/* Frees `tasks->retired`. Call it between calls. */
void tasks_free_retired(struct tasks *tasks);
void tasks_cleanup(struct tasks *tasks);

/* Makes the task's next reads and writes start new batches. */
void task_end_batches(struct task *task);

enum close_mode {
    CLOSE_NOW,
    CLOSE_ON_EXEC, /* only set close-on-exec */
    CLOSE_MARKED,  /* close those that have close-on-exec set */
};

/* Returns NULL if the descriptor is not known to be open. */
struct descriptor *fd_table_get(const struct fd_table *table, uint32_t fd);
/* Takes a reference to `description`, and replaces whatever `fd` was. */
void fd_table_set(struct tasks *tasks, struct fd_table *table, uint32_t fd, struct description *description,
                  bool cloexec);
/* Applies `mode` to the descriptors from `first` to `last`, inclusive. */
void fd_table_close(struct tasks *tasks, struct fd_table *table, uint32_t first, uint32_t last,
                    enum close_mode mode);
