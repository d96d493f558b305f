/*
 * What the program headers of a 64-bit ELF file say. This reads only a few hundred bytes, and needs no
 * libelf, which the tools that only read files are not linked with.
 */
#pragma once

#include "base/buf.h"

/* The path of the file's dynamic loader, which the caller frees, or NULL. */
char *elf_loader_of(int fd);
/* Appends the file's build id, if it has one. */
void elf_build_id_of(int fd, struct buf *id);
