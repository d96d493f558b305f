/* The collector of processes, files, sockets and memory, by whichever means this host allows. */
#pragma once

#include "collect/record/ebpf/recorder.h"

struct backend_options {
    struct recorder_options recorder;
    const char *name; /* auto (also NULL), bpf or strace */
    void (*warn)(const char *message);
};

/* Fails for a name that is none of those. */
int backend_check(const struct backend_options *options);
struct collector_plan backend_plan(const struct backend_options *options);
