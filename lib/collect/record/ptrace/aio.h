/* Linux AIO, whose requests and results are in the thread's memory. */
#pragma once

#include "collect/record/ptrace/state.h"

/* `count` is the result of io_submit. */
void aio_report_requests(struct tracer *tracer, struct traced_task *task, int64_t count);
/* `count` is the result of io_getevents or one of its relatives. */
void aio_report_results(struct tracer *tracer, struct traced_task *task, int64_t count);
