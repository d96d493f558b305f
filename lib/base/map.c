/*
 * A hash table with open addressing and linear probing. The entries are kept in a dense array, in the order
 * of insertion, and the table of slots holds only their indexes. That table is at most half full, and the
 * bits of a slot that the index does not need hold those of the hash, so that a probe seldom has to fetch an
 * entry in vain. Removal moves the last entry into the hole, and shifts later slots back instead of leaving a
 * tombstone.
 */
#include "base/map.h"

#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15U
#define INITIAL_SLOTS 16

static uint64_t mix(uint64_t state, uint64_t word)
{
    __uint128_t product = (__uint128_t)(state ^ word) * GOLDEN_RATIO_64;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_seeded(struct bytes key, uint64_t seed)
{
    uint64_t state = seed + key.size, word;
    size_t at = 0;
    for (; at + sizeof(word) <= key.size; at += sizeof(word)) {
        memcpy(&word, key.data + at, sizeof(word));
        state = mix(state, word);
    }
    for (word = 0; at < key.size; at++)
        word = word << 8 | (uint8_t)key.data[at];
    return (uint32_t)mix(mix(state, word), 0);
}

uint32_t hash_bytes_stable(struct bytes key)
{
    return hash_seeded(key, 1);
}

/* The seed is an address that ASLR randomises, so that crafted input cannot make all keys collide. */
static uint32_t hash_bytes(struct bytes key)
{
    static const char seed;
    return hash_seeded(key, (uintptr_t)&seed);
}

static uint32_t slot_for(const struct map *map, size_t index, uint32_t hash)
{
    return (uint32_t)((hash & ~map->mask) | (index + 1));
}

/* The slot must not be free. */
static struct map_entry *entry_in(const struct map *map, uint32_t slot)
{
    return &map->entries.at[(slot & map->mask) - 1];
}

/* The slot that holds the key, or the free one where it belongs. */
static uint32_t *find_slot(const struct map *map, struct bytes key, uint32_t hash)
{
    for (size_t i = hash & map->mask;; i = (i + 1) & map->mask) {
        if (!map->slots[i])
            return &map->slots[i];
        if ((map->slots[i] ^ hash) & ~map->mask)
            continue;

        const struct map_entry *entry = entry_in(map, map->slots[i]);
        if (entry->hash == hash && bytes_equal((struct bytes){entry->key, entry->size}, key))
            return &map->slots[i];
    }
}

/* Gives a slot to the entry with this index, which has none. */
static void occupy_slot(struct map *map, size_t index)
{
    size_t i = map->entries.at[index].hash & map->mask;

    while (map->slots[i])
        i = (i + 1) & map->mask;
    map->slots[i] = slot_for(map, index, map->entries.at[index].hash);
}

static void grow(struct map *map)
{
    map->mask = map->mask ? map->mask * 2 + 1 : INITIAL_SLOTS - 1;
    free(map->slots);
    map->slots = xcalloc(map->mask + 1, sizeof(*map->slots));

    for (size_t index = 0; index < map->entries.count; index++)
        occupy_slot(map, index);
}

void *map_get(const struct map *map, struct bytes key)
{
    uint32_t slot = map->slots ? *find_slot(map, key, hash_bytes(key)) : 0;
    return slot ? entry_in(map, slot)->value : NULL;
}

struct map_entry *map_put(struct map *map, struct bytes key)
{
    if (map->entries.count * 2 >= map->mask)
        grow(map);

    uint32_t hash = hash_bytes(key);
    uint32_t *slot = find_slot(map, key, hash);
    if (!*slot) {
        vec_push(&map->entries,
                 (struct map_entry){.key = xmemdup(key.data, key.size), .size = key.size, .hash = hash});
        *slot = slot_for(map, map->entries.count - 1, hash);
    }
    return entry_in(map, *slot);
}

void map_add_borrowed(struct map *map, struct bytes key, void *value)
{
    struct map_entry entry = {
        .key = (char *)key.data, .value = value, .size = key.size, .hash = hash_bytes(key)};

    if (map->entries.count * 2 >= map->mask)
        grow(map);
    map->borrows_keys = true;
    vec_push(&map->entries, entry);
    occupy_slot(map, map->entries.count - 1);
}

void *map_make(struct map *map, struct bytes key, size_t size)
{
    struct map_entry *entry = map_put(map, key);
    if (!entry->value)
        entry->value = xcalloc(1, size);
    return entry->value;
}

/* Frees the slot `gap`, and shifts back the later slots whose probe sequence passes through it. */
static void close_gap(struct map *map, size_t gap)
{
    for (size_t i = (gap + 1) & map->mask; map->slots[i]; i = (i + 1) & map->mask) {
        size_t ideal_slot = entry_in(map, map->slots[i])->hash & map->mask;
        if (((i - ideal_slot) & map->mask) >= ((i - gap) & map->mask)) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap] = 0;
}

void *map_remove(struct map *map, struct bytes key)
{
    uint32_t *slot = map->slots ? find_slot(map, key, hash_bytes(key)) : NULL;
    if (!slot || !*slot)
        return NULL;

    size_t index = *slot & map->mask;
    struct map_entry removed = map->entries.at[index - 1];
    struct map_entry last = map->entries.at[map->entries.count - 1];
    close_gap(map, (size_t)(slot - map->slots));
    if (index != map->entries.count) {
        *find_slot(map, (struct bytes){last.key, last.size}, last.hash) = slot_for(map, index - 1, last.hash);
        map->entries.at[index - 1] = last;
    }

    map->entries.count--;
    if (!map->borrows_keys)
        free(removed.key);
    return removed.value;
}

void map_clear(struct map *map, void (*release)(void *value))
{
    map_each(entry, map) {
        if (!map->borrows_keys)
            free(entry->key);
        if (release)
            release(entry->value);
    }
    free(map->entries.at);
    free(map->slots);
    *map = (struct map){0};
}

void map_cleanup(struct map *map)
{
    map_clear(map, free);
}

bool set_add(struct map *set, struct bytes key)
{
    struct map_entry *entry = map_put(set, key);
    bool is_new = !entry->value;

    entry->value = entry->key;
    return is_new;
}

void set_cleanup(struct map *set)
{
    map_clear(set, NULL);
}
