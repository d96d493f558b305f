/*
 * Calls libiberty's demanglers. This is a file of its own because libiberty declares an xcalloc() and an
 * xrealloc() that conflict with those of base/alloc.h. For the same reason it avoids cplus_demangle(), which
 * would link them in.
 */
#include "collect/symbols/demangle.h"

#include <libiberty/demangle.h>

char *demangle(const char *symbol)
{
    /* Rust is tried first, because a legacy Rust symbol is also a valid C++ symbol. */
    return rust_demangle(symbol, DMGL_NO_OPTS) ?: cplus_demangle_v3(symbol, DMGL_NO_OPTS);
}
