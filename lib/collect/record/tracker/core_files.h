/* The file that the kernel writes when a process dumps core. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Reports that file as created and written, or else a blind spot. `cwd` may be NULL. */
void report_core_file(struct tracker *tracker, const struct call *call, const char *cwd);
