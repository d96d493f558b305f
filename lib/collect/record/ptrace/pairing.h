/* Keeps the tracer on the CPU of a thread that stops very often. */
#pragma once

#include <sched.h>

#include "base/alloc.h"

/* Zero it to begin. */
struct pairing {
    pid_t tid;      /* the thread that stopped last */
    unsigned stops; /* how often it has done so in a row, since `since` */
    int64_t since;
    bool paired;     /* it and the tracer may run only on `cpu` */
    unsigned checks; /* how often the pairing has been found worth keeping */
    cpu_set_t cpu, its_cpus, our_cpus;
};

/* Call it at each stop. While a thread is paired, SIGALRM comes at intervals to interrupt waitpid. */
void pairing_note_stop(struct pairing *pairing, pid_t tid);
/* Call it after such a signal. */
void pairing_check(struct pairing *pairing);
/* Call it before a thread can see its affinity or hand it on. */
void pairing_end(struct pairing *pairing);
