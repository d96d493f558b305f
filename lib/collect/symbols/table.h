/* A table of function symbols that is searched by address. */
#pragma once

#include "base/alloc.h"

struct symbol {
    uint64_t address;
    uint64_t size;    /* 0 if it is not known; the symbol then extends to the next one */
    const char *name; /* borrowed */
    bool local;       /* of several symbols at one address, a global one is preferred */
    char *demangled;  /* filled in by the first lookup that finds this symbol */
};

typedef VEC(struct symbol) symbol_table;

void symbol_table_sort(symbol_table *table);
/* Returns the demangled name of the function that contains `address`, or NULL. The table must be sorted. */
const char *symbol_table_find(symbol_table *table, uint64_t address);
void symbol_table_cleanup(symbol_table *table);
/* Loads the running kernel's functions. Their names point into `*text`, which the caller frees last. */
void symbol_table_load_kernel(symbol_table *table, char **text);
