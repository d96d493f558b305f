/* The recorder's second backend, which needs no privileges: the real strace, read as it writes. */
#pragma once

#include "collect/session/collector.h"

struct collector *strace_start(const struct scope *scope, struct timeline *timeline);
