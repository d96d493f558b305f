/* Recognises CPython in a program or library, and works out its version and where its state is. */
#pragma once

#include "collect/symbols/python_layout.h"
#include "collect/symbols/unwind.h"

#define PYTHON_PROBLEM_SIZE 96

struct python_runtime {
    struct binary *binary;             /* the file that holds the interpreter */
    struct python_layout layout;       /* with the offsets that the file publishes */
    uint64_t state;                    /* the address of _PyRuntime in the process */
    uint64_t code_type;                /* that of PyCode_Type */
    uint64_t frame_type;               /* that of PyFrame_Type */
    char problem[PYTHON_PROBLEM_SIZE]; /* why its frames cannot be read, or "" */
};

/* Whether it is a frame of the C function that runs bytecode. */
bool python_is_eval_frame(const struct frame *frame);
/*
 * Finds the interpreter of a process: the binary of an eval frame among `frames`, or failing that one that is
 * named like Python's. It reads only those files. Returns false if the process has no interpreter.
 */
bool python_runtime_find(struct python_runtime *runtime, const regions *map, const struct frame *frames,
                         size_t count);
