/* The build of bpf/record.bpf.c that reads kernel memory directly; see bpf/read.bpf.h. */
#pragma once

#include <bpf/libbpf.h>

/* Does what record_bpf__open_opts() does. The Makefile checks that both skeletons declare the same struct. */
struct record_bpf *record_direct_open(const struct bpf_object_open_opts *options);
