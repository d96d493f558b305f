/* Follows a process tree through the entries of a log. interpreter.c explains the whole backend. */
#pragma once

#include "collect/record/strace/line_parser.h"
#include "collect/record/strace/syntax.h"
#include "collect/record/strace/tasks.h"
#include "collect/record/tracker/tracker.h"

#define STRACE_COVERS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK)

struct filter_check;

/* The mount namespaces that the run has made; see namespaces.c. */
struct namespaces {
    bool followed; /* the run began among the mounts that we have now */
    bool changed;  /* one of them has had other mounts than ours, so a path alone no longer tells its file */
    VEC(uint32_t) live;
    uint32_t count;
    uint64_t device_count, last_mount_id;
};

struct interpreter {
    struct tracker *tracker;
    struct tasks tasks;
    struct namespaces namespaces;
    uint32_t root; /* the pid of the first process */

    /* The caller may set these before the first entry. */
    bool awaiting_exec;                /* calls are ignored until the command's execve succeeds */
    bool attached;                     /* the log is of processes that were running already */
    bool wants_environment;            /* strace was told to print that of each exec */
    struct filter_check *filter_check; /* NULL unless the log is imported */

    bool root_ended;
    int root_status; /* its wait status */

    struct map deferred; /* the entries of tasks whose fork has not returned yet, by tid */
    size_t deferred_count;

    /* Scratch buffers for the current call. */
    struct buf texts[OPERAND_COUNT]; /* the operands' paths */
    struct buf sockaddr;
    struct buf annotation;
};

/* It takes ownership of the tracker. `directory` is the working directory of `root`. */
struct interpreter *interpreter_new(struct tracker *tracker, uint32_t root, const char *directory);
/* Gives the tracker what the entry says. It may overwrite `entry->text`. */
void interpreter_take(struct interpreter *interpreter, const struct log_entry *entry);
/* Ends the tasks that are left, and finishes the tracker. Returns false if a traced task is still running. */
bool interpreter_finish(struct interpreter *interpreter, int64_t time);
void interpreter_free(struct interpreter *interpreter);

/* Returns the new task's tid if the call is a fork or clone that made one, and otherwise 0. */
uint32_t forked_child(const struct call_text *text);
