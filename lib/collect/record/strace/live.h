/* The recorder's second backend, which needs no privileges: the real strace, read as it writes. */
#pragma once

#include "collect/record/stage.h"
#include "collect/session/collector.h"

/* `make_stage` may be NULL. */
struct collector *strace_start(const struct scope *scope, struct timeline *timeline,
                               record_stage_maker *make_stage);
