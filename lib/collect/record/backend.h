/* The collector of processes, files, sockets and memory, by whichever means this host allows. */
#pragma once

#include "collect/record/ebpf/recorder.h"

enum backend {
    BACKEND_AUTO, /* eBPF if it is allowed, or else ptrace, or else strace */
    BACKEND_BPF,
    BACKEND_PTRACE,
    BACKEND_STRACE,
    BACKEND_INVALID,
};

struct backend_options {
    struct recorder_options recorder;
    const char *name;               /* as the user typed it; NULL is "auto" */
    record_stage_maker *make_stage; /* may be NULL */
    void (*warn)(const char *message);
};

enum backend backend_named(const char *name);
/* Fails if `options->name` is not that of a backend, or the pattern for lines does not compile. */
int backend_check(const struct backend_options *options);
struct collector_plan backend_plan(const struct backend_options *options);
