/* Which process wrote and read which version of each file. The top of lineage.c explains it. */
#pragma once

#include "judge/model/commands.h"
#include "judge/model/files.h"

/* One process's part in reading or writing a version. */
struct version_use {
    const struct process *process;
    const struct event *exec; /* the program that the process was running then; may be NULL */
    int64_t time;             /* of its first read, or of its last write */
    int64_t last_read;
};

/* The contents of a file between two changes, or all that went through a pipe. */
struct file_version {
    const char *path; /* the latest name by which it was used; "" for a pipe */
    size_t index;     /* in lineage.versions */
    int64_t began;    /* 0 if it is from before the run */

    VEC(struct version_use) writers; /* none if it is from before the run */
    VEC(struct version_use) readers;
    const struct file_version *base; /* the earlier version that this one changed in place, or NULL */
};

struct process_input {
    const struct file_version *version;
    int64_t time;
};

typedef VEC(struct process_input) process_inputs;

struct lineage {
    /* A file from before the run is followed only below these directories. While there is none, nothing is.
     */
    strings watched;
    VEC(struct file_version *) versions;
    struct map by_file;         /* the current version, by the address of its file node */
    struct map by_pipe;         /* by the pipe's name */
    VEC(process_inputs) inputs; /* what each process read, in order, by the process's index */
};

void lineage_watch(struct lineage *lineage, const char *directory);
/* Call it after the file model and the commands have observed the event. */
void lineage_observe(struct lineage *lineage, struct files *files, struct commands *commands,
                     const struct event *event);
void lineage_cleanup(struct lineage *lineage);

/* The version that is at this path now, or NULL if no process has read or written it. */
const struct file_version *lineage_version_at(const struct lineage *lineage, const struct files *files,
                                              const char *path);
const process_inputs *lineage_inputs(const struct lineage *lineage, const struct process *process);

/* A search backwards from some processes, for every version that went into what they read. */
struct lineage_search {
    const struct lineage *lineage;
    /* Whether to go on from `version` to what this writer of it had read. NULL follows every writer. */
    bool (*follows)(const void *context, const struct file_version *version, const struct process *writer);
    const void *context;

    /* These are maps and not arrays, so that a search costs only as much as it finds. */
    bool started;
    struct map reached;   /* each version, by its index */
    struct map processes; /* struct visited_process, by the process's index */
};

typedef VEC(const struct file_version *) version_list;

static inline void version_list_cleanup(version_list *list)
{
    free(list->at);
}

/* Adds everything that the process read to the search. */
void lineage_search_from(struct lineage_search *search, const struct process *process);
/* `version` may be NULL. */
bool lineage_search_reached(const struct lineage_search *search, const struct file_version *version);
/* Returns the versions that were reached, in the order in which they began. */
version_list lineage_search_results(const struct lineage_search *search);
void lineage_search_cleanup(struct lineage_search *search);
