/* The backend of the recorder that needs no privileges. It runs strace and reads the log as it is written. */
#pragma once

#include "collect/record/ebpf/recorder.h"

/* Starts tracing a command or a process. `make_stage` may be NULL. Returns NULL on failure. */
struct collector *strace_start(const struct scope *scope, struct timeline *timeline,
                               const struct recorder_options *options, record_stage_maker *make_stage);
