/*
 * One stack of native, Python and JIT-compiled frames. For a thread that is stopped or asleep:
 *
 *     AUTO(stack_reader) struct stack_reader reader = {.pid = pid, .rights = RIGHTS_INVOKER};
 *     size_t count = stack_reader_read(&reader, tid, &map, &snapshot, frames, LENGTH(frames));
 *
 * A frame of a script has `script` and `script_line`, and no `binary`. If reader.note is not NULL, it says
 * why the stack is partial. One reader serves all the threads of a process.
 */
#pragma once

#include "collect/symbols/perf_map.h"
#include "collect/symbols/python.h"

struct stack_reader {
    pid_t pid;
    enum rights rights; /* with which the process's memory and its perf map are read */
    const char *note;   /* about the latest stack */

    struct python python;
    struct perf_map *perf_map;
};

/*
 * Fills `frames`, innermost first, and returns their number. Their strings last as long as the reader and the
 * binaries. `snapshot` may be NULL if the registers are not known; a Python thread still gets its frames.
 */
size_t stack_reader_read(struct stack_reader *reader, pid_t tid, const regions *map,
                         const struct snapshot *snapshot, struct frame *frames, size_t limit);
void stack_reader_cleanup(struct stack_reader *reader);

/*
 * Puts the Python frames in the place of the eval frames that run them, and returns the new count. The frames
 * of `interpreter` that only lead from one Python function to the next are dropped. Those inside the
 * innermost Python function are kept, since they say what it is doing.
 */
size_t mixed_stack_merge(const struct python_stack *stack, const struct binary *interpreter,
                         struct frame *frames, size_t count, size_t limit);
/* The same, but each Python frame goes inside its eval frame, and all native frames are kept. */
size_t mixed_stack_insert(const struct python_stack *stack, struct frame *frames, size_t count, size_t limit);
