/* Processes that die of a fault. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Reports that the process died of `signal`, with the stack from tracker_fault() if there was one. */
void report_crash(struct tracker *tracker, const struct call *call, struct tracked_process *process,
                  int signal);
