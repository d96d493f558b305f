/* Hands out pieces of large blocks. */
#include "base/arena.h"

/* With AddressSanitizer each object is a block, so that it still sees an overflow. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_SIZE 1
#else
#define BLOCK_SIZE (64 * 1024)
#endif

void *arena_alloc(struct arena *arena, size_t size)
{
    size = roundup(size, sizeof(uint64_t));
    if (!arena->next || size > arena->left) {
        arena->left = MAX(size, BLOCK_SIZE);
        arena->next = xcalloc(1, arena->left);
        vec_push(&arena->blocks, arena->next);
    }

    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void arena_cleanup(struct arena *arena)
{
    vec_each(block, &arena->blocks)
        free(*block);
    free(arena->blocks.at);
    *arena = (struct arena){0};
}
