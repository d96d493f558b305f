/*
 * Starts threads. A new thread takes the next id of its pid namespace, and a replay has moments in which that
 * id is meant for another task. Every thread is started here, so that those moments can be kept free.
 */
#pragma once

#include <pthread.h>

/* Like pthread_create() with the default attributes, and returns its errno. It waits a moment for a closed
 * gate, and then fails with EAGAIN. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* Makes the gate, which this process shares with all that it forks later. Without one, the two functions
 * below do nothing. */
int thread_gate_create(void);
/* Until the same thread opens the gate again, no other starts a thread. */
void thread_gate_close(void);
void thread_gate_open(void);
