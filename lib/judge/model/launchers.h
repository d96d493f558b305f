/* Programs that run another program inside themselves, so that it has no exec of its own: interpreters, the
 * dynamic loader and multi-call binaries. */
#pragma once

#include "evidence/stream/event.h"

struct launch {
    struct bytes argv; /* the inner command, which is a tail of the outer one; empty if there is none */
    bool from_input;   /* the script is on standard input */
    bool shell;        /* it runs whatever it reads as input, unlike sh -n */
};

/* What a command launches. `path` is its program's file, or "". */
struct launch launch_of(struct bytes argv, const char *path);
