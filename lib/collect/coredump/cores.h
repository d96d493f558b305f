/* The files in which a run's cores are kept until they go into the bundle. Helper processes share them. */
#pragma once

#include "base/rights.h"
#include "sys/processes.h"

#define CORE_LIMIT 8

struct core_slot {
    pid_t pid; /* 0 if the slot is free */
    bool of_crash;
};

struct cores {
    int fds[CORE_LIMIT];     /* scratch files */
    struct core_slot *slots; /* whose core each file is for; in shared memory */
    bool has_tracer;         /* the recorder traces the command, and so takes the cores of crashes itself */
};

int cores_init(struct cores *cores);
/* Whether that file holds a core that was written to its end. */
bool cores_is_complete(const struct cores *cores, size_t slot);
void cores_cleanup(struct cores *cores);

/* For the tracer of a thread that has stopped for a signal. If that is a crash which will kill the process,
 * this stops its other threads and takes its core. */
void cores_take_at_signal(const struct cores *cores, pid_t tid, int signal, enum rights rights);

struct core_file {
    pid_t pid;
    int fd;
};

typedef VEC(struct core_file) core_files;

/* If there is a file left for the process, this appends a descriptor of it, which lasts longer than `cores`.
 */
void cores_reserve(const struct cores *cores, pid_t pid, core_files *reserved);
void core_files_cleanup(core_files *files);
