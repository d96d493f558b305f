/* What the kernel keeps for each thread, rebuilt from its calls: descriptors and the files that they lead to.
 */
#pragma once

#include "base/map.h"
#include "collect/record/tracker/call.h"

/* An open file, or a working or root directory. */
struct description {
    size_t references;
    struct file_object object; /* it owns the path */
    struct endpoint endpoint;
    uint64_t position;
    const char *stream; /* in an imported log, "stdout" or "stderr" if it is the command's own */
    bool unknown_peer;  /* it is a socket, and the log does not say where it leads */
};

struct descriptor {
    struct description *description;
    bool cloexec;
};

#define TABLE_HISTORY 64

/* Threads share these. The working and root directories are a table of their own. */
struct table {
    size_t references;
    struct map descriptors;
    /* A bit for each descriptor below TABLE_HISTORY that has been in the table, and for each that a call
     * which is not followed may have made. */
    uint64_t ever_open, maybe_open;
    bool raced; /* threads have shared it, so the log's order of opens and closes may not be the kernel's */
};

enum {
    DIRECTORY_WORKING,
    DIRECTORY_ROOT
};

struct open_run {
    const struct syscall *syscall;
    uint64_t key, next_offset, error;
};

struct task {
    uint32_t pid, tid, parent;
    struct table *files, *directories;
    struct open_run runs[RUN_SLOTS];
    uint64_t heap_start;
    bool heard;        /* the log has lines of its own for it */
    int64_t exited_at; /* when it asked to exit, for a log without the kernel's word on that */
    int wait_status;
};

struct tasks {
    struct map by_tid;
    struct map descriptions; /* by key */
    uint64_t description_count;
    VEC(void *) retired; /* what the call under way may still borrow */
};

/* `parent` may be NULL. The flags are clone's. */
struct task *tasks_add(struct tasks *tasks, uint32_t tid, const struct task *parent, uint64_t flags);
void tasks_remove(struct tasks *tasks, uint32_t tid);
/* Gives the task its own copies of the tables that the flags name. */
void tasks_unshare(struct tasks *tasks, struct task *task, uint64_t flags);
/* Copies `object`. The result must be put in a table. */
struct description *tasks_describe(struct tasks *tasks, const struct file_object *object);
/* Follows a rename or, if `to` is NULL, a removal. */
void tasks_move(struct tasks *tasks, const char *from, const char *to, bool exchanged);
/* Frees the descriptions and paths that earlier calls did away with. */
void tasks_sweep(struct tasks *tasks);
void tasks_cleanup(struct tasks *tasks);

struct descriptor *table_get(const struct table *table, uint32_t fd);
void table_set(struct tasks *tasks, struct table *table, uint32_t fd, struct descriptor descriptor);
enum closing {
    CLOSE_NOW,
    CLOSE_LATER, /* set close-on-exec */
    CLOSE_MARKED /* those that have it set */
};

void table_close(struct tasks *tasks, struct table *table, uint32_t first, uint32_t last,
                 enum closing closing);
