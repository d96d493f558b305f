/* Timer samples from perf_event, read from every CPU's ring in the order of time. */
#pragma once

#include <linux/perf_event.h>

#include "collect/session/collector.h"

struct rings;

/* Starts sampling the scope every `period` nanoseconds of CPU time. */
struct rings *rings_open(const struct scope *scope, int64_t period);
/* Waits until a ring may be filling up, or for `timeout` nanoseconds. With `prompt`, any sample ends the
 * wait. */
void rings_wait(struct rings *rings, int64_t timeout, bool prompt);
/* Makes rings_wait() return at once from now on. Any thread may call it. */
void rings_end_waiting(struct rings *rings);
/* Calls `take` for each record before the monotonic time `until`, earliest first. */
void rings_read(struct rings *rings, int64_t until,
                void (*take)(void *context, const struct perf_event_header *record, int64_t time),
                void *context);
void rings_disable(struct rings *rings);
void rings_free(struct rings *rings);
DEFINE_CLEANUP(rings)

/* The DWARF number of each register in a sample, in the order in which they come; ends with -1. */
extern const int sampled_registers[];
