/* What the tracer needs in order to make a pack and, in a replay, to repeat the one that it is given. */
#pragma once

#include "evidence/pack/pack.h"
#include "sys/child.h"
#include "sys/pid_steering.h"

/* Decides whose contents stay out of a pack. Each function returns OMISSION_NONE to let them in. */
struct pack_screen {
    enum omission (*by_path)(const struct pack_screen *screen, const char *path);
    /* `names` are the paths of a file, and `head` is its start. */
    enum omission (*by_contents)(const struct pack_screen *screen, const strings *names, struct bytes head);
};

/* The recording that a replay follows. */
struct pack_guide {
    const struct pack *pack;
    int64_t earliest_time; /* the command is shown no earlier one */
    struct pid_steering steering;

    /* Unless this is NULL, gdb debugs the process that becomes it, through the socket `debugger`. */
    const struct pack_thread *debugged;
    int debugger;
};

/* In memory that the tracer shares with the tool. */
struct pack_status {
    bool finished;
    int error; /* the errno of the first write that failed */
};

struct pack_setup {
    /* Scratch files, for the tracer's part of the index and for the blobs as they are. */
    int index, blobs;
    struct pack_status *status;

    bool keeps_contents;
    const struct credentials *credentials; /* the command's */
    const struct pack_screen *screen;      /* may be NULL */
    struct pack_guide *guide;              /* NULL unless this is a replay */
};
