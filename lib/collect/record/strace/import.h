/* Turns strace logs that were made elsewhere into events. */
#pragma once

#include "evidence/stream/event.h"

struct import_options {
    strings files;         /* one log, those of -ff, or their common prefix */
    const char *directory; /* where the command ran, if the log does not say; NULL for here */
};

/* Returns 0 or -1. Sets `*cut` to whether the logs end before their processes do. */
int strace_import(const struct import_options *options, struct sink *sink, bool *cut);
