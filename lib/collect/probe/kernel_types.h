/* The running kernel's BTF, read once for all the BPF objects that are being loaded. */
#pragma once

#include <bpf/libbpf.h>

#include "base/alloc.h"

/*
 * The kernel's types that one BPF object is relocated against. It is used in this order:
 *
 *     AUTO(kernel_types) struct kernel_types *types = kernel_types_new();
 *     skeleton = name__open_opts(kernel_types_open_options(types));
 *     kernel_types_select(types, skeleton->obj);
 *     name__load(skeleton);
 */
struct kernel_types;

/* It cannot fail. If the kernel's BTF cannot be read here, libbpf is left to look for it. */
struct kernel_types *kernel_types_new(void);
const struct bpf_object_open_opts *kernel_types_open_options(const struct kernel_types *types);
/* Returns 0 or a negative errno. */
int kernel_types_select(struct kernel_types *types, const struct bpf_object *object);
/* The BTF id of a kernel function, or a negative errno. */
int kernel_types_find_function(const struct kernel_types *types, const char *name);
void kernel_types_free(struct kernel_types *types);
DEFINE_CLEANUP(kernel_types)
