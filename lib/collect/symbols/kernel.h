/* The names of the running kernel's functions. */
#pragma once

#include "base/alloc.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_new(void);
/* The function that contains `address`, or NULL. The name lasts as long as `symbols`. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);
void kernel_symbols_free(struct kernel_symbols *symbols);
DEFINE_CLEANUP(kernel_symbols)
