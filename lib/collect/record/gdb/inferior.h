/* Stops, steps and resumes the debugged process, which gdb calls the inferior. inferior.c explains how. */
#pragma once

#include <signal.h>

#include "collect/record/gdb/breakpoints.h"

/* Why a thread has stopped. */
struct halt {
    enum {
        HALT_NONE,
        HALT_STEP, /* also the first stop of all */
        HALT_BREAKPOINT,
        HALT_WATCHPOINT,
        HALT_SIGNAL,
        HALT_INTERRUPT,
        HALT_EXEC,
    } kind;
    int signal;
    uint64_t address; /* of a watchpoint */
    uint64_t number;  /* counts the halts, so that they are reported in order */
};

/* A thread of the inferior, or of a child that has the inferior's breakpoints in its memory. */
struct debugged_task {
    struct traced_task *task;
    enum {
        DEBUGGED_THREAD,
        DEBUGGED_SHARER, /* a child with the same memory, as after vfork */
        DEBUGGED_COPY,   /* a forked child that has yet to run */
    } role;

    /* What gdb has asked of a thread. */
    bool resumed, steps;
    int signal; /* to be delivered when it next runs */

    bool held;          /* we keep it stopped */
    int stopped_by;     /* the signal at whose delivery it is held, or 0 */
    int sent;           /* a signal that we have sent it for gdb, and that is not to be reported */
    bool steps_by_call; /* its step ends when its system call returns */
    bool has_watches;   /* in its debug registers */
    struct halt halt;   /* one that gdb has yet to hear of */

    uint64_t lifted;       /* the breakpoint that a sharer is stepping over, or 0 */
    breakpoints inherited; /* those of a copy */
};

/* Zero it to begin. */
struct inferior {
    pid_t pid;                           /* 0 until it has begun */
    VEC(struct debugged_task *) threads; /* without those that are exiting */
    breakpoints breakpoints;
    watches watches;
    bool passed[NSIG];        /* the signals of which gdb does not want to hear */
    bool resumes_new_threads; /* gdb has resumed the whole process */
    bool stopping;            /* each thread is to be held as soon as it can be */
    uint64_t halt_count;

    bool has_ended;
    int wait_status;
};

/* What the tracer sees. */

/* The task is a new process, or has just started a program. It is held before its first instruction. */
void inferior_begin(struct inferior *inferior, struct traced_task *task);
/* These take tasks that have `debugged`; for the first, that is the parent. */
void inferior_cloned(struct inferior *inferior, const struct traced_task *parent, struct traced_task *child);
void inferior_executed(struct inferior *inferior, struct traced_task *task);
/* Returns whether the debugger has caused the signal that is about to be delivered, and has dealt with it. */
bool inferior_take_trap(struct inferior *inferior, struct traced_task *task, int signal);
/* Takes the place of task_resume(). `event` is a PTRACE_EVENT or 0, and `signal` is as for that function. */
void inferior_resume_task(struct inferior *inferior, struct traced_task *task, int event, int signal);
/* It takes any task. */
void inferior_forget_task(struct inferior *inferior, struct traced_task *task);

/* What gdb asks. */

/* Whether there are threads, and all of them are held. */
bool inferior_is_stopped(struct inferior *inferior);
/* For a stopped inferior: the thread whose halt is to be reported, or NULL if the resumed ones have ended. */
struct debugged_task *inferior_choose_halt(struct inferior *inferior);
/* Runs the threads that have `resumed`, unless one of them still has a halt to report. */
void inferior_resume(struct inferior *inferior);
/* Halts one of the threads that have `resumed`, whether or not it is running yet. */
void inferior_interrupt(struct inferior *inferior);
/* Lets a stopped inferior go on without the debugger. */
void inferior_detach(struct inferior *inferior);
