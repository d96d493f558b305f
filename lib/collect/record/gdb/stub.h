/* Serves gdb for one process of a replay. stub.c explains it. */
#pragma once

#include "collect/pack/setup.h"
#include "collect/record/gdb/inferior.h"
#include "collect/record/gdb/packets.h"

struct gdb_stub {
    const struct pack_thread *wanted;
    struct inferior inferior;
    struct gdb_connection connection;
    enum {
        STUB_WAITING,  /* for the process to begin and stop */
        STUB_STOPPED,  /* gdb is sending requests */
        STUB_RUNNING,  /* gdb awaits a stop reply */
        STUB_FINISHED, /* gdb has no more to do with the replay */
    } state;
    bool ends_replay; /* gdb has killed the process, or has gone */

    pid_t selected;        /* the thread whose registers gdb means */
    struct buf stop_reply; /* the latest */
    struct buf object;     /* what gdb is reading in pieces */
    struct map opened;     /* see host_io.h */
    bool knows_no_resumed; /* gdb understands the stop reply "N" */
    uint64_t tls_layout;   /* the address of TLS_LAYOUT_SYMBOL, or 0 */
    timer_t timer;
};

/* NULL unless a process is to be debugged. `setup` may be NULL. */
struct gdb_stub *stub_new(const struct pack_setup *setup);
/* Call it when packing.c has seen a task begin, or start a program. `parent` is NULL in the second case. */
void stub_task_began(struct gdb_stub *stub, const struct traced_task *parent, struct traced_task *task);
void stub_task_ended(struct gdb_stub *stub, const struct traced_task *task, int wait_status);
/* Call it before each wait. If the process has stopped, it serves gdb until that resumes it. */
void stub_serve(struct tracer *tracer);
