/*
 * A cache of ELF programs and libraries. Each is opened once for all the processes that map it.
 *
 * An "ELF address" is a virtual address as the file's own headers and symbols give it, before relocation.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/map.h"
#include "base/rights.h"

struct binary;

/* The cache. It is empty when zeroed. */
struct binaries {
    enum rights rights; /* the rights with which the files are read */
    struct map known;   /* "DEVICE:INODE:PATH" to the newest struct binary */
    size_t open_count;  /* descriptors that are held for files not yet parsed */
};

struct binary_id {
    const char *path;
    uint64_t device, inode;
    const char *fallback; /* another path to the same file, such as /proc/PID/exe; may be NULL */
};

/* Opens the file at once, since it may soon be deleted, and parses it when it is first needed. Never NULL. */
struct binary *binaries_get(struct binaries *binaries, const struct binary_id *id);
void binaries_cleanup(struct binaries *binaries);

const char *binary_path(const struct binary *binary);
/* The file's name in brackets, which is shown in place of a function that has no symbol. */
const char *binary_label(const struct binary *binary);
bool binary_is_readable(const struct binary *binary);
/* Converts a file offset to an ELF address. Returns false if no loadable segment holds that offset. */
bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address);
/* The demangled name of the function at an ELF address, or NULL. */
const char *binary_symbol(struct binary *binary, uint64_t address);
/* The ELF address of a function or variable that the file defines, or 0. */
uint64_t binary_lookup(struct binary *binary, const char *name);
/* Copies what the file has for an ELF address. Returns false if it has not all `size` bytes. */
bool binary_read(struct binary *binary, uint64_t address, void *data, size_t size);
struct bytes binary_build_id(struct binary *binary);
/* The file as libdw has it, or NULL. libdw's addresses are ELF addresses plus `*bias`. */
Dwfl_Module *binary_module(struct binary *binary, Dwarf_Addr *bias);
/* The call frame information for an ELF address, or NULL. It is valid until the next call. */
Dwarf_Frame *binary_frame(struct binary *binary, uint64_t address);

/* The first executable segment of a program or of its dynamic loader. `address` is an ELF address. */
struct code_segment {
    uint64_t address, offset, size;
    const char *interpreter; /* from PT_INTERP; NULL if the file needs none */
};

bool binary_code(struct binary *binary, struct code_segment *code);
