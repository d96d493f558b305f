/* The functions that the table in syscalls.c names. Each turns one kind of call into events. */
#pragma once

#include "collect/record/tracker/tracker.h"

/* opens.c */
void report_open(struct tracker *tracker, const struct call *call);
void report_uring_open(struct tracker *tracker, const struct call *call);
void report_close_range(struct tracker *tracker, const struct call *call);
void report_descriptor(struct tracker *tracker, const struct call *call);

/* changes.c */
void report_change(struct tracker *tracker, const struct call *call);
void report_move(struct tracker *tracker, const struct call *call);

/* paths.c */
void report_mount(struct tracker *tracker, const struct call *call);

/* lookups.c */
void report_lookup(struct tracker *tracker, const struct call *call);
void report_probe(struct tracker *tracker, const struct call *call);
void report_missing_program(struct tracker *tracker, const struct call *call);

/* ioctls.c */
void report_ioctl(struct tracker *tracker, const struct call *call);

/* async.c */
void report_aio_request(struct tracker *tracker, const struct call *call);
void report_aio_results(struct tracker *tracker, const struct call *call);
void report_uring_transfer(struct tracker *tracker, const struct call *call);

/* sockets.c */
void report_socket(struct tracker *tracker, const struct call *call);

/* processes.c */
void report_chdir(struct tracker *tracker, const struct call *call);
void report_failed_exec(struct tracker *tracker, const struct call *call);
void report_kill(struct tracker *tracker, const struct call *call);
void report_hidden(struct tracker *tracker, const struct call *call);
void report_intrusion(struct tracker *tracker, const struct call *call);

/* memory.c */
void report_memory(struct tracker *tracker, const struct call *call);
void report_mprotect(struct tracker *tracker, const struct call *call);
