/* The first half of a snapshot: all that can be read only while the processes are alive. */
#pragma once

#include "collect/hang/captured.h"
#include "collect/hang/job.h"

/* Starts a job that emits the `snapshot`, `thread` and `blocked` events. It pauses when it has everything,
 * and keeps the threads stopped until it is ended. */
struct job *hang_capture_start(struct hang_capture *capture);
