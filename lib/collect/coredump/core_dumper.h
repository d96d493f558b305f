/*
 * Takes a core of each process that crashes. The kernel's own cores go wherever the host's core_pattern says,
 * so instead a helper process ptraces the command's tree, and stops it only at signals and forks.
 */
#pragma once

#include "collect/session/collector.h"

#define CORE_LIMIT 8

struct cores {
    int fds[CORE_LIMIT]; /* scratch files */
    pid_t *pids;         /* whose core each file holds, or 0; in memory that is shared with the helper */
};

int cores_init(struct cores *cores);
struct collector_plan core_dumper_plan(const struct cores *cores);
void cores_cleanup(struct cores *cores);
