/* Where the standard input, output and error of each process led, and when it wrote to the last two. */
#pragma once

#include <unistd.h>

#include "judge/model/commands.h"

#define STANDARD_FD_COUNT 3

/* Each array is indexed by descriptor. A path is NULL if it is not known, and equal paths have one address.
 */
struct process_streams {
    const char *current[STANDARD_FD_COUNT];
    /* As they were at its latest exec. A shell changes its own for a moment, to start a command. */
    const char *given[STANDARD_FD_COUNT];
    bool has_exec;
    int64_t last_write[STANDARD_FD_COUNT]; /* to the file in `given`, through any descriptor; or 0 */
    VEC(int64_t) captured_writes; /* the times of the first few that went to a pipe or a nameless file */
};

struct redirections {
    VEC(struct process_streams) by_process;   /* by the process's index; it may be shorter than that */
    const char *inherited[STANDARD_FD_COUNT]; /* those of the recorded command */
    struct map paths;                         /* a set */
};

/* Call it after the commands have observed the event. */
void redirections_observe(struct redirections *redirections, const struct commands *commands,
                          const struct event *event);
const struct process_streams *redirections_of(const struct redirections *redirections,
                                              const struct process *process);
void redirections_cleanup(struct redirections *redirections);

static inline bool path_is_pipe(const char *path)
{
    return path && starts_with(path, "pipe:[");
}
