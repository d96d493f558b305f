/* The names that strace prints in place of numbers. */
#pragma once

#include "base/buf.h"

/* Returns the value of a flag, signal or errno on this architecture, or 0 if it is not in the table. */
uint64_t strace_constant(struct bytes name);
bool strace_is_syscall(struct bytes name);
