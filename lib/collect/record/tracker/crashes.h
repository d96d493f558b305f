/* Processes that die of a fault. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Remembers an executable mapping of `file`, so that the frames of a crash can be named. */
void note_code_mapping(struct tracker *tracker, const struct call *call, const struct file_object *file,
                       struct region region);

/* Reports that the process died of `signal`, with the stack from tracker_fault() if there was one. */
void report_crash(struct tracker *tracker, const struct call *call, struct tracked_process *process,
                  int signal);
