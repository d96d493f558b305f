/* Sorts the files that a tool was given by the run that each is a part of. */
#pragma once

#include "base/alloc.h"

/* The files of one run, for input_open(). */
struct run_files {
    strings paths;
    const char *name; /* the first of them, as the user gave it */
    uint32_t pid;     /* of its `run` event, which with the time identifies the run */
    int64_t time;
};

struct sorted_files {
    VEC(struct run_files) runs; /* at least one */
    VEC(int) copies;            /* the descriptors of the scratch files that stand for pipes */
};

/*
 * Borrows the operands. A file that starts no command, such as a stream of ks-hash, goes with the only run,
 * and is an error if there are several.
 */
int sorted_files_init(struct sorted_files *sorted, const strings *operands);
void sorted_files_cleanup(struct sorted_files *sorted);
