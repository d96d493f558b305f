/* A launcher is a program that runs another program inside itself, so that the inner one has no exec of its
 * own. Interpreters, the dynamic loader and multi-call binaries are launchers. */
#pragma once

#include "evidence/stream/event.h"

struct inner_command {
    struct bytes argv; /* a tail of the launcher's own arguments; empty if it runs no command from them */
    bool from_input;   /* the script is on standard input */
    bool shell;        /* the launcher is a shell that runs what it reads, which sh -n does not */
};

/* Finds what a command launches. `path` is the file of its program, or "" if that is not known. */
struct inner_command inner_command_of(struct bytes argv, const char *path);
