/* Finds in a binary's debugging information where in the source an address is. */
#pragma once

#include "collect/symbols/binary.h"

struct source_place {
    char *function; /* of code that was inlined; NULL for the function that the symbol names */
    char *location; /* FILE:LINE, or NULL if it is not known */
};

typedef VEC(struct source_place) source_places;

/* Appends a place for each function that is inlined at this ELF address, innermost first, and then always one
 * for the function that holds them. */
void source_places_find(source_places *places, struct binary *binary, uint64_t address);
void source_places_cleanup(source_places *places);

/* The demangled name of the variable at an ELF address, with +OFFSET if it begins before that; or NULL. The
 * caller frees it. */
char *source_variable_at(struct binary *binary, uint64_t address);
