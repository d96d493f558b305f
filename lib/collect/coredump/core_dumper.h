/*
 * Takes a core of each process that crashes. The kernel's own cores go wherever the host's core_pattern says,
 * so instead a helper process ptraces the command's tree, and stops it only at signals and forks. The ptrace
 * backend does this itself, and then there is no helper.
 */
#pragma once

#include "collect/coredump/cores.h"
#include "collect/session/collector.h"

/* It must start after the recorder. */
struct collector_plan core_dumper_plan(const struct cores *cores);
