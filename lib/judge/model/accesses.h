/*
 * Who looked for, read and wrote each path, and in what order. It is what races.h and lookups.h answer from.
 *
 * This is apart from the file model, because a failed lookup must not change what a claim knows of a path.
 */
#pragma once

#include "base/arena.h"
#include "judge/model/commands.h"

/* One process's use of a path. */
struct path_use {
    const struct process *process;
    const struct event *exec; /* the program that it was running then; may be NULL */
    int64_t time;
};

/* A read of a path, or a search for it. */
struct look {
    struct path_use access;
    int64_t last;   /* when the same program last looked again */
    uint32_t error; /* 0 if it read the file */
    bool opened;    /* it tried to open the file, and did not only ask about it */
    bool paired;    /* a later write has been held against it */
    struct look *earlier;
};

/* A look, and a write by another job that nothing ordered after it. races.c decides whether it is a race. */
struct conflict {
    const struct accessed_path *path;
    struct look look;
    struct path_use write;
    const struct process *reader_job, *writer_job; /* two children of one process */
    int64_t read_until;                            /* when the reader last got data after the write, or 0 */
    bool during;                                   /* the writer had begun before the look */
    bool dismissed;                                /* the reader's job went on to write the path itself */
    struct conflict *earlier;                      /* on the same path */
};

struct accessed_path {
    const char *path;
    struct look *looks; /* the last few, the latest first */
    struct conflict *conflicts;
    struct path_use write; /* the latest, at the time when it ended; its process is NULL if there was none */
    struct path_use miss;  /* the first failed lookup or open, likewise */
    uint32_t miss_error;
    bool miss_opened;   /* as in struct look */
    bool has_data;      /* bytes were written to it, or it is a directory or was renamed to here */
    bool only_appended; /* so far every writer has opened it with O_APPEND */
    bool removed;
};

/* A failed lookup, open or exec. */
struct miss {
    const char *path; /* NULL if the process later found a file of that name, or the slot is unused */
    int64_t time;
    uint32_t error;
};

#define RECENT_MISSES 32

struct recent_misses {
    struct miss ring[RECENT_MISSES];
    size_t count; /* of all that have been put there */
};

struct accesses {
    struct arena arena;
    struct map paths; /* struct accessed_path, by path */
    VEC(struct conflict *) conflicts;
    struct map misses; /* struct recent_misses by the process's index, unless it has succeeded */

    bool unwanted;     /* nothing is kept */
    bool sees_lookups; /* every failed stat, access and readlink is in the evidence */
    bool cut_short;    /* there were too many paths or conflicts to follow */
};

/* Call it after the commands have observed the event. */
void accesses_observe(struct accesses *accesses, struct commands *commands, const struct event *event);
void accesses_cleanup(struct accesses *accesses);

/* Whether `process` is `ancestor`, or descends from it. */
bool process_is_within(const struct process *process, const struct process *ancestor);

static inline bool process_failed(const struct process *process)
{
    return process->exit && !process_succeeded(process);
}
