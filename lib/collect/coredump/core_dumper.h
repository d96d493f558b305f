/*
 * Takes a core of each process that crashes. The kernel's own cores go wherever the host's core_pattern says,
 * so instead a helper traces the tree, stopping it only at signals and forks.
 */
#pragma once

#include "collect/session/collector.h"

#define CORE_LIMIT 8

struct cores {
    int fds[CORE_LIMIT]; /* scratch files */
    pid_t *pids;         /* whose core is in each, or 0; shared with the helper */
};

int cores_init(struct cores *cores);
struct collector_plan core_dumper_plan(const struct cores *cores);
void cores_cleanup(struct cores *cores);
