/* What went into a run: the files that it found, those that it looked for in vain, and its environment. */
#pragma once

#include "judge/diff/details.h"

/* A file from before the run that the run read or ran. */
struct run_input {
    char *asked_as; /* the name by which it was first asked for, if that is another; or NULL */
    int64_t first_used;
    bool library, in_project;
    bool rewritten;   /* the run went on to change it */
    bool fed_failure; /* a process that read it failed */

    bool known; /* the rest is valid */
    uint64_t size;
    int64_t mtime, ctime;
    char *sha256, *build_id; /* in hexadecimal; or NULL */
};

/* A path that the run looked for and did not find. */
struct run_miss {
    uint32_t error;
    int64_t time;
    char *command; /* the normalized words of the first that looked */
    bool opened;   /* it tried to open the path, so a success would have been seen */
    bool in_project, fed_failure;
    bool written; /* the run went on to make it */
};

struct run_inputs {
    /* Paths are as run_details_name() gives them. */
    struct map files;  /* struct run_input, by path */
    struct map misses; /* struct run_miss, by path */
    struct map found;  /* the set of every path by which something from before the run was opened or run */

    struct map commands;  /* the set of their normalized words */
    struct map variables; /* the normalized value of each, by name; empty unless they were recorded */
    char *boot_id, *directory;
    int64_t began;
    bool sees_lookups;
};

void run_inputs_of(const struct model *model, const struct run_details *details, const globs *ignored,
                   struct run_inputs *inputs);
void run_inputs_cleanup(struct run_inputs *inputs);
