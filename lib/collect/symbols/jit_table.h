/* The functions that a JIT compiler has listed in a perf map, whose lines are "START SIZE NAME" in
 * hexadecimal. */
#pragma once

#include "base/map.h"
#include "collect/symbols/ranges.h"

struct jit_function {
    char *name;
    char *script;  /* the source file, if the name in the map held one; otherwise NULL */
    unsigned line; /* where the function begins, or 0 */
};

/* Empty when zeroed. */
struct jit_table {
    struct ranges ranges; /* to struct jit_function */
    struct map functions; /* by the name in the map */
    size_t lines, bad_lines;
    bool is_full; /* lines were left out to bound the memory */
};

/*
 * Adds the complete lines of `text`, and returns their size. A line replaces every earlier one that it
 * overlaps, since the compiler has reused that memory.
 */
size_t jit_table_add(struct jit_table *table, struct bytes text);
/* Returns NULL if no line covers the address. The result lasts until jit_table_cleanup(). */
const struct jit_function *jit_table_find(const struct jit_table *table, uint64_t address);
/* Forgets the addresses. What jit_table_find() has returned stays valid. */
void jit_table_reset(struct jit_table *table);
void jit_table_cleanup(struct jit_table *table);
