/* Runs one function on a thread of its own, while the caller does something else. */
#pragma once

#include <pthread.h>

#include "base/alloc.h"

/* Set `run` and `context`, and zero the rest. */
struct background_task {
    int (*run)(void *context);
    void *context;
    pthread_t thread;
    bool running;
    char *failure;
};

/* If no thread can be made, this runs the function before it returns. */
void background_task_start(struct background_task *task);
/* Fails, with the function's message, if the function did. It may be called again, or without a start. */
int background_task_wait(struct background_task *task);
/* Waits too, but leaves the caller's error message alone. */
void background_task_cleanup(struct background_task *task);
