/* The names that strace prints in place of numbers. */
#pragma once

#include "base/buf.h"

/* The value of a flag, signal or errno on this architecture; 0 if the recorder has no use for it. */
uint64_t strace_constant(struct bytes name);
bool strace_is_syscall(struct bytes name);
