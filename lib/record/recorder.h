/* The collector of processes, files, sockets and memory. */
#pragma once

#include "base/units.h"
#include "session/collector.h"

#define RECORDER_COVERS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK | ASPECT_MEMORY)
#define RECORDER_DEFAULT_BUFFER (8 * MIB)

struct recorder_options {
    int64_t buffer; /* of the ring between the kernel and us */
};

struct collector_plan recorder_plan(const struct recorder_options *options);
