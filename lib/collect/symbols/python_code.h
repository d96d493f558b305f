/* The code objects of one Python process, each read once: a function's name, file and line table. */
#pragma once

#include "collect/symbols/python_runtime.h"
#include "collect/symbols/remote.h"

/* The fields by which a code object is told from an earlier one at the same address. */
struct python_code_identity {
    uint64_t name, file, line_table, first_line;
};

struct python_code {
    uint64_t address;
    struct python_code_identity identity;
    char *name, *file; /* UTF-8; "?" if it could not be read */
    bool is_internal;  /* the interpreter made it for itself, and tracebacks leave it out */
    bool is_partial;   /* a name or a part of the line table could not be read */
    struct buf line_table;
    uint64_t bytecode, bytecode_size; /* where the instructions are in the process */
    uint64_t last_offset;             /* the latest question to python_code_line(), and its answer */
    unsigned last_line;
};

/* Empty when zeroed. */
struct python_codes {
    struct map by_address;
    VEC(struct python_code *)
    all; /* also those that a newer one has replaced, since frames may point to them */
    size_t bytes;
};

/* Returns NULL if there is no code object at `address`. The result lasts until python_codes_cleanup(). */
struct python_code *python_codes_get(struct python_codes *codes, const struct python_runtime *runtime,
                                     struct remote *memory, uint64_t address);
/* The line of the instruction `offset` bytes into the bytecode, or 0. Before the first, the offset is
 * negative. */
unsigned python_code_line(struct python_code *code, const struct python_layout *layout, int64_t offset);
void python_codes_cleanup(struct python_codes *codes);
