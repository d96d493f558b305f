/* Builds a small BTF file out of the types of larger ones that have certain names. */
#pragma once

#include <bpf/btf.h>

#include "collect/probe/btf_file.h"

struct btf_subset;

/* The names are those of the structs, unions, enums and typedefs of `wanted`, without any ___flavor. */
struct btf_subset *btf_subset_new(const struct btf *wanted);
/*
 * Copies the file's own types that have one of the names, with the types that they contain. A copy keeps its
 * size and its members' offsets, but gets a new id, and its pointers point to void. As in libbpf, a type of
 * vmlinux hides those of modules, so vmlinux must be added first.
 */
void btf_subset_add(struct btf_subset *subset, const struct btf_file *file);
/* Writes it as raw BTF. Returns 0, or -1 with errno set. */
int btf_subset_write(const struct btf_subset *subset, int fd);
void btf_subset_free(struct btf_subset *subset);
DEFINE_CLEANUP(btf_subset)
