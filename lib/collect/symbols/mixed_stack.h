/* One stack of native and Python frames. A frame of a script has `script` and `script_line`, and no `binary`.
 */
#pragma once

#include "collect/symbols/python.h"

/*
 * Puts the Python frames in the place of the eval frames that run them, and returns the new count. The frames
 * of `interpreter` that only lead from one Python function to the next are dropped. Those inside the
 * innermost Python function are kept, since they say what it is doing.
 */
size_t mixed_stack_merge(const struct python_stack *stack, const struct binary *interpreter,
                         struct frame *frames, size_t count, size_t limit);
/* The same, but each Python frame goes inside its eval frame, and all native frames are kept. */
size_t mixed_stack_insert(const struct python_stack *stack, struct frame *frames, size_t count, size_t limit);
