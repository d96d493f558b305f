/*
 * A hash table from bytes to pointers. It iterates in the order of insertion (until something is removed), so
 * what is printed from it is the same on every machine.
 */
#pragma once

#include "base/buf.h"

struct map_entry {
    char *key; /* the map's own copy, NUL-terminated, at a stable address */
    void *value;
    uint32_t size, hash;
};

/* Empty when zeroed. */
struct map {
    VEC(struct map_entry) entries;
    uint32_t *slots; /* index into entries plus one; 0 is free */
    size_t mask;     /* the number of slots minus one */
};

/* A variable's bytes as a key. A struct must have no padding. */
#define KEY(variable) ((struct bytes){(const char *)&(variable), sizeof(variable)})
#define map_each(entry, map) vec_each(entry, &(map)->entries)

/*
 * A hash with a fixed seed. It is for caches whose collisions affect the output, which must be reproducible.
 */
uint32_t hash_bytes_stable(struct bytes key);

/* The key's value, or NULL. */
void *map_get(const struct map *map, struct bytes key);
/* Finds the key's entry or adds one whose value is NULL. Valid until the map next changes. */
struct map_entry *map_put(struct map *map, struct bytes key);
/* Finds the key's value or adds a zeroed one of `size` bytes. */
void *map_make(struct map *map, struct bytes key, size_t size);
/* Removes the key. Returns its value, which the caller now owns, or NULL. */
void *map_remove(struct map *map, struct bytes key);
/* Empties the map, passing each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));
/* Empties the map, passing each value to free(). */
void map_cleanup(struct map *map);
