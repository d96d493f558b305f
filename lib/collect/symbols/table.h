/* Names by address. */
#pragma once

#include "base/alloc.h"

struct symbol {
    uint64_t address, size; /* a size of 0 reaches to the next */
    const char *name;       /* borrowed */
    int rank;               /* of several at one address, the lowest wins */
    char *demangled;
};

typedef VEC(struct symbol) symbol_table;

void symbol_table_sort(symbol_table *table);
/* The name of the function around `address`, demangled and without its parameters, or NULL. */
const char *symbol_table_find(symbol_table *table, uint64_t address);
void symbol_table_cleanup(symbol_table *table);
/* The running kernel's functions, whose names lie in `*text`, which the caller frees after the table. */
void symbol_table_load_kernel(symbol_table *table, char **text);
