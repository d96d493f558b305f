/* Programs and libraries, opened once for all the processes that map them. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "base/rights.h"

struct binary;

/* Empty when zeroed. */
struct binaries {
    enum rights rights; /* with which the files are read */
    struct map known;
    size_t open_count;
};

struct binary_id {
    const char *path;
    uint64_t device, inode;
    const char *fallback; /* another way to it, such as /proc/PID/exe; may be NULL */
};

/* Opens the file at once, since it may soon be deleted, and parses it when it is first needed. Never NULL. */
struct binary *binaries_get(struct binaries *binaries, const struct binary_id *id);
void binaries_cleanup(struct binaries *binaries);

const char *binary_path(const struct binary *binary);
/* The file's name in brackets: what stands for a function without a symbol. */
const char *binary_label(const struct binary *binary);
bool binary_is_readable(const struct binary *binary);
/* The address in the file's own terms of the byte at `offset`; false if that is not loaded. */
bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address);
/* The function's name, demangled, or NULL. */
const char *binary_symbol(struct binary *binary, uint64_t address);
struct bytes binary_build_id(struct binary *binary);
/* How to find the caller from this address, or NULL. The binary keeps it. */
Dwarf_Frame *binary_frame(struct binary *binary, uint64_t address);

/* Where the kernel puts the code of a program or its loader, in the file's own terms. */
struct code_segment {
    uint64_t address, offset, size;
    const char *interpreter; /* NULL if it needs none */
};

bool binary_code(struct binary *binary, struct code_segment *code);
