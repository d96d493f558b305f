/* What every user of libbpf needs: quiet loading, errors with a remedy, iterators and missed runs. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "collect/probe/kernel_types.h"

/* Call before opening a skeleton. libbpf's own messages appear only if KS_DEBUG is set. */
void probe_prepare(void);
/* Sets the error for libbpf's negative errno, and returns -1. */
int probe_fail(int error);
/* Whether the failure since probe_prepare() was for lack of privilege or of kernel support. */
bool probe_is_unavailable(void);
/* Whether the kernel accepts programs that were compiled with DIRECT_READS; see bpf/read.bpf.h. */
bool probe_has_direct_reads(const struct kernel_types *types);
/* Rounds a size up to one that a ring buffer can have: a power of two from a page to 1 GiB. */
uint32_t probe_ring_size(int64_t wanted);
/* Runs an iterator program to its end, and discards its output. */
int probe_iterate(struct bpf_program *program);
/*
 * How often the kernel skipped one of the programs because it was already running on that CPU. `ignored` (may
 * be NULL) is left out: name a program that interrupt handlers also trigger, for events that do not matter to
 * it.
 */
uint64_t probe_misses(struct bpf_object *object, const struct bpf_program *ignored);
