/* The recorder's default backend, which uses eBPF. */
#pragma once

#include "base/units.h"
#include "collect/coredump/cores.h"
#include "collect/pack/setup.h"
#include "collect/record/stage.h"
#include "collect/session/collector.h"
#include "content/net/flows.h"

#define RECORDER_COVERS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK | ASPECT_MEMORY)
#define RECORDER_DEFAULT_BUFFER (8 * MIB)

struct forbidden_file {
    const char *path;
    uint64_t device, inode; /* as stat gives them */
};

typedef VEC(struct forbidden_file) forbidden_files;

struct recorder_options {
    int64_t buffer; /* the size of the kernel's ring buffer */
    /* If set, each call is delivered at once, and a process that opens one of these for reading is killed. */
    const forbidden_files *forbidden;

    /* All backends honour these. Either may be NULL, and must otherwise last as long as the recording. */
    const strings *variables; /* globs of the names of the variables that exec events are to have */
    const char *line_pattern; /* a PCRE2 pattern for the lines that become printed events */

    /* Only the ptrace backend uses these, since only it pays much for a call and can capture no packets. */
    bool lean;                         /* leave out the calls that few claims need */
    bool needs_reads, needs_memory;    /* but not these; see struct stop_choice */
    bool lookups;                      /* stop at stat, access and readlink too */
    const struct flows_options *flows; /* if set, make flows of what goes through sockets */
    struct cores *cores;               /* if set, take the cores of crashes */
    struct pack_setup *pack;           /* if set, make a pack */
};

/* `make_stage` may be NULL. */
struct collector *recorder_start(const struct scope *scope, struct timeline *timeline,
                                 const struct recorder_options *options, record_stage_maker *make_stage);
