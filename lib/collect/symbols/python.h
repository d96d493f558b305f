/*
 * Reads the frames of a thread of CPython 3.9 or later from its memory, without stopping it. A thread that is
 * stopped or asleep gives an exact stack. Whatever the memory holds, a read takes bounded time.
 *
 * mixed_stack.h merges the result with the native frames. To read them:
 *
 *     struct python python = {0};
 *     if (python_runtime_find(&python.runtime, map, NULL, 0) && remote_open(&memory, tid, rights))
 *         python_read_thread(&python, &memory, tid, &stack);
 */
#pragma once

#include "collect/symbols/python_code.h"
#include "sys/processes.h"

#define PYTHON_FRAME_LIMIT 256

struct python_frame {
    struct python_code *code; /* has the function's name and file */
    uint64_t address;         /* of the frame in the process */
    uint64_t bytecode;        /* the address of the copy of the bytecode that it runs */
    unsigned line;            /* 0 if it is not known */
    bool is_entry;            /* C called it, so it is the outermost of those that one eval frame runs */
};

struct python_stack {
    struct python_frame frames[PYTHON_FRAME_LIMIT]; /* innermost first */
    size_t count;
    bool is_broken;   /* the list of frames led to something that is no frame */
    const char *note; /* why the stack is partial or missing, or NULL */
};

/* What is known of one process. Zero it, and fill in `runtime`. */
struct python {
    struct python_runtime runtime;
    struct python_codes codes;
    struct map threads; /* by tid */
};

/*
 * `tid` is as our own pid namespace numbers it. A thread that runs no Python code has no frames and no note.
 * If remote_open() has failed for `memory`, the note says why. The frames and the note last until
 * python_cleanup().
 */
void python_read_thread(struct python *python, struct remote *memory, pid_t tid, struct python_stack *stack);
/* Finds the states of all these threads in one pass, which saves python_read_thread() a search for each. */
void python_index_threads(struct python *python, struct remote *memory, const pids *tids);
/* The same as python_read_thread(), for the PyThreadState at a known address. */
void python_read_state(struct python *python, struct remote *memory, uint64_t tstate,
                       struct python_stack *stack);
/* The address of the PyThreadState in which python_read_thread() last found the thread's innermost frame, or
 * 0. */
uint64_t python_thread_state(const struct python *python, pid_t tid);
void python_forget_thread(struct python *python, pid_t tid);
/* Frees what has been read. `runtime` stays, so the struct can be used again. */
void python_cleanup(struct python *python);
