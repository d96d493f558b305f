/* Resolving the paths that calls give as strings. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* The path and identity of an open file, which need no resolving. */
struct resolved_path path_of_object(const struct file_object *object);

/* Resolves a path that is not an operand, such as a socket's. The call's second operand must be the working
 * directory, and the result takes that operand's buffers. */
struct resolved_path resolve_from_cwd(struct tracker *tracker, const struct call *call, const char *text,
                                      unsigned flags);

/* Reading or renaming a file of an overlay may give the contents of the file in a lower layer, so this
 * reports that one as opened for reading. It does nothing if `lower` is NULL or "". */
void report_lower_read(struct tracker *tracker, const struct call *call, const char *lower);

/* Reports the blind spot for a change after which the symlink cache doubts an earlier answer. */
void report_stale_symlink(struct tracker *tracker, const struct call *call);

void path_buffers_cleanup(struct path_buffers *buffers);
