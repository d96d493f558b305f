/* The Python stack of a crashing thread, which the recorder reads from a copy since the thread will be gone.
 */
#pragma once

#include "collect/record/ptrace/address_space.h"

/*
 * Sends the pages that hold the stack of a stopped thread. Returns the address of its PyThreadState, or 0 if
 * it runs no Python code.
 */
uint64_t python_stack_report(struct tracer *tracer, struct traced_task *task);
