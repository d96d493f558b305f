/* The recorder's backend that needs no privileges: a tracer of our own. tracer.c explains it. */
#pragma once

#include "collect/record/ebpf/recorder.h"

/* `make_stage` may be NULL. Call it before starting threads. */
struct collector *ptrace_start(const struct scope *scope, struct timeline *timeline,
                               const struct recorder_options *options, record_stage_maker *make_stage);
