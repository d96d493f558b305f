/* An index from each open file to the processes that have it open, made from /proc/PID/fd. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct opener {
    pid_t pid;
    int fd;
};

typedef VEC(struct opener) openers;

/* Empty when zeroed. */
struct open_files {
    struct map by_target; /* the openers of each link target, such as a path or "pipe:[1234]" */
    struct map added;     /* the set of pids */
};

/* Adds the descriptors of a process, unless that has been done. */
void open_files_add(struct open_files *files, pid_t pid);
/* Never NULL. The descriptors of one process are next to each other. */
const openers *open_files_find(const struct open_files *files, const char *target);
void open_files_cleanup(struct open_files *files);

/* Whether the descriptor is open for writing if `writing` is set, and otherwise for reading. */
bool opener_has_access(const struct opener *opener, bool writing);
/* Appends the text of /proc/PID/fdinfo/FD. */
void opener_read_info(const struct opener *opener, struct buf *out);
