/* What gdb is told of the process as a whole: the documents of the qXfer packets, and thread-local storage.
 */
#pragma once

#include "collect/record/gdb/inferior.h"

#define OBJECT_FEATURES \
    "qXfer:features:read+;qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:threads:read+;qXfer:siginfo:read+;" \
    "qXfer:libraries-svr4:read+"

/* Appends the object whose name begins `request`, as the stopped thread `tid` sees it. False if unknown. */
bool object_describe(const struct inferior *inferior, pid_t tid, const char *request, struct buf *out);
/* Appends the path from which gdb can read the thread's program. */
void object_add_program(pid_t tid, struct buf *out);

/* With this symbol glibc tells debuggers where a struct link_map has the number of its thread-local block. */
#define TLS_LAYOUT_SYMBOL "_thread_db_link_map_l_tls_modid"

/* The address of the thread's block for the library with this struct link_map, or 0 if it has none yet.
 * `layout` is the address of that symbol, or 0. */
uint64_t object_find_tls(const struct inferior *inferior, const struct traced_task *task, uint64_t layout,
                         uint64_t library);
