/* The recorder's usual backend, eBPF. */
#pragma once

#include "base/units.h"
#include "session/collector.h"

#define RECORDER_COVERS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK | ASPECT_MEMORY)
#define RECORDER_DEFAULT_BUFFER (8 * MIB)

struct recorder_options {
    int64_t buffer; /* of the ring between the kernel and us */
};

struct collector *recorder_start(const struct scope *scope, struct timeline *timeline,
                                 const struct recorder_options *options);
