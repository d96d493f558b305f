/*
 * A hash table from bytes to pointers. It iterates in the order of insertion (until something is removed), so
 * what is printed from it is the same on every machine.
 */
#pragma once

#include "base/buf.h"

struct map_entry {
    char *key; /* at a stable address; unless it is borrowed, the map's own copy with a NUL */
    void *value;
    uint32_t size, hash;
};

/* Empty when zeroed. */
struct map {
    VEC(struct map_entry) entries;
    uint32_t *slots; /* within `mask`, an index into entries plus one; 0 is free */
    size_t mask;     /* the number of slots minus one */
    bool borrows_keys;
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
/* Adds a key that the map lacks, without copying it. It must last as long as its entry.
 * A map that gets one key in this way must get all of them so. */
void map_add_borrowed(struct map *map, struct bytes key, void *value);
/* Finds the key's value or adds a zeroed one of `size` bytes. */
void *map_make(struct map *map, struct bytes key, size_t size);
/* Removes the key. Returns its value, which the caller now owns, or NULL. */
void *map_remove(struct map *map, struct bytes key);
/* Empties the map, passing each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));
/* Empties the map, passing each value to free(). */
void map_cleanup(struct map *map);

/* A set is a map whose values mean nothing. set_add() returns whether the key is new. */
bool set_add(struct map *set, struct bytes key);
void set_cleanup(struct map *set);

static inline bool set_has(const struct map *set, struct bytes key)
{
    return map_get(set, key) != NULL;
}
