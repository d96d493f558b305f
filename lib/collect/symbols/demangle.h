/* Turns the symbols of C++ and Rust functions back into their names in the source. */
#pragma once

/* Returns the name without parameters, return type or Rust hash, or NULL if `symbol` is not mangled. The
 * caller frees it. */
char *demangle(const char *symbol);
