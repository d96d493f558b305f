/*
 * Stops threads for a moment with ptrace(2), and reads their registers.
 *
 * A thread has at most one tracer, and only that can do this. So a helper process that traces a command runs
 * a "hold server", through which the recorder asks it to.
 */
#pragma once

#include <signal.h>
#include <sys/procfs.h>
#include <sys/user.h>

#include "sys/processes.h"

#define HELD_THREAD_LIMIT 4096
/* This must interrupt the waitpid(2) of a helper that has a hold server. */
#define HOLD_REQUEST_SIGNAL SIGIO

struct held_thread {
    pid_t tid;
    bool left_alone; /* the caller does not want it stopped */
    bool stopped;
    bool has_registers; /* it has stopped, and runs native code */
    struct user_regs_struct registers;
    elf_fpregset_t floats;
};

typedef VEC(struct held_thread) held_threads;

static inline void held_threads_cleanup(held_threads *threads)
{
    free(threads->at);
    *threads = (held_threads){0};
}

/* Stops threads that the caller has seized. It does not wait for them, so waitpid(2) still reports each stop.
 * A thread that is stuck in the kernel is given up on. `deadline` is by host_now(). */
void threads_stop(struct held_thread *threads, size_t count, int64_t deadline);

struct hold_server;

/* Call it before forking the helper. It may return NULL, which the other functions accept. */
struct hold_server *hold_server_new(void);
/* `helper` is its pidfd, which is duplicated. */
void hold_server_connect(struct hold_server *server, int helper);
/* For the helper's main loop. If there is a request, this returns once the threads have been released. */
void hold_server_serve(struct hold_server *server);
/* Adds a reference, which hold_server_free() drops. */
struct hold_server *hold_server_share(struct hold_server *server);
void hold_server_free(struct hold_server *server);

/* Stops the threads, through `server` or else by seizing them. */
void threads_hold(struct hold_server *server, held_threads *threads, int64_t deadline);
/* Call it on the same thread. One that was seized and has not stopped is let go when that thread ends. */
void threads_release(struct hold_server *server, const held_threads *threads);
