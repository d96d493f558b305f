/*
 * Builds the index of an original. One job fills the slots in order, so that the copies of an anchor that are
 * kept are always its first. Meanwhile each other job adds one part of the original to the sieve.
 */
#include "content/match/anchors.h"

#include <limits.h>

#include "base/pool.h"

/*
 * This many anchors take 60 MB of slots, and the sieve takes up to 32 MB. An original of over 256 MB gets a
 * longer stride.
 */
#define ANCHOR_LIMIT (8 * MIB)
#define SLOT_LIMIT (12 * MIB)
#define SLOTS_PER_ANCHOR 2
#define MIN_SLOTS 4096

#define PART_SIZE (4 * MIB)
#define READ_SIZE (128 * KIB)
/* This many slots are prefetched before the first of them is needed. */
#define PREFETCH_DISTANCE 16

/* Repeated anchors are compared with their earlier copies, which are read through a cache of small blocks. */
#define CACHED_BLOCKS 2048
#define CACHED_BLOCK_SIZE 512

struct cached_block {
    uint64_t number; /* counted from 1; 0 if the block is unused */
    char data[CACHED_BLOCK_SIZE + ANCHOR];
};

struct copy_cache {
    struct cached_block blocks[CACHED_BLOCKS];
    uint8_t has_enough[]; /* one bit for each anchor, which is set if COPY_LIMIT like it are known to be
                             indexed */
};

struct index_job {
    struct anchor_index *index;
    void (*work)(struct index_job *job);
    struct span part;
    struct copy_cache *cache; /* allocated on first use */
    bool failed;
};

size_t stride_for(uint64_t size, size_t least)
{
    return MAX(least, (size + ANCHOR_LIMIT - 1) / ANCHOR_LIMIT);
}

uint64_t piece_for(uint64_t size)
{
    return stride_for(size, ANCHOR) + ANCHOR;
}

/* Reads up to `size` bytes of the original, and returns how many. */
static size_t read_original(struct index_job *job, char *data, size_t size, uint64_t offset)
{
    ssize_t count = original_read(job->index->original, data, size, offset);
    job->failed |= count < 0;
    return (size_t)MAX(count, 0);
}

static const char *anchor_at(struct index_job *job, uint64_t offset)
{
    uint64_t number = offset / CACHED_BLOCK_SIZE;
    struct cached_block *block = &job->cache->blocks[number % CACHED_BLOCKS];
    if (block->number != number + 1) {
        block->number = number + 1;
        read_original(job, block->data, sizeof(block->data), number * CACHED_BLOCK_SIZE);
    }
    return block->data + offset % CACHED_BLOCK_SIZE;
}

/* Tags can be equal by chance, so only the bytes show that an anchor may be left out. */
static bool has_enough_copies(struct index_job *job, struct probe probe, const char *anchor)
{
    const struct anchor_index *index = job->index;
    if (!job->cache)
        job->cache = xcalloc(1, sizeof(*job->cache) + index->original->size / index->stride / CHAR_BIT + 1);

    uint64_t first = 0; /* the number of the first copy */
    for (int copies = 0; probe_next(index, &probe);) {
        if (memcmp(anchor_at(job, probe.offset), anchor, ANCHOR) != 0)
            continue;
        if (!copies)
            first = probe.offset / index->stride;

        copies++;
        uint8_t *bits = &job->cache->has_enough[first / CHAR_BIT], bit = (uint8_t)(1 << first % CHAR_BIT);
        if (copies == COPY_LIMIT || *bits & bit) {
            *bits |= bit;
            return true;
        }
    }
    return false;
}

static void add_anchor(struct index_job *job, struct probe first, const char *anchor, uint64_t number)
{
    struct probe probe = first;
    for (int tagged = 1; probe_next(job->index, &probe); tagged++)
        if (tagged == COPY_LIMIT && has_enough_copies(job, first, anchor))
            return;

    uint64_t slot = (number + 1) << TAG_BITS | probe.tag;
    job->index->slots[probe.slot] =
        (struct anchor_slot){.low = (uint32_t)slot, .high = (uint8_t)(slot >> 32)};
}

static void fill_slots(struct index_job *job)
{
    const struct anchor_index *index = job->index;
    AUTO_FREE char *data = xrealloc(NULL, READ_SIZE, 1);

    for (uint64_t number = 0;;) {
        size_t size = read_original(job, data, READ_SIZE, number * index->stride);
        if (size < ANCHOR)
            return;

        struct probe pending[PREFETCH_DISTANCE];
        size_t count = (size - ANCHOR) / index->stride + 1;
        for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
            struct probe *probe = &pending[i % PREFETCH_DISTANCE];
            if (i >= PREFETCH_DISTANCE)
                add_anchor(job, *probe, data + (i - PREFETCH_DISTANCE) * index->stride, number++);
            if (i < count)
                *probe = probe_begin(index, hash_anchor(data + i * index->stride));
        }
    }
}

/* Adds the stretches that begin in the job's part, so each read reaches into the next one. */
static void fill_sieve(struct index_job *job)
{
    const struct sieve *sieve = &job->index->sieve;
    size_t size = READ_SIZE + sieve->length - 1;
    AUTO_FREE char *data = xrealloc(NULL, size, 1);

    for (uint64_t offset = job->part.start; offset < job->part.end; offset += READ_SIZE)
        sieve_add(sieve, (struct bytes){data, read_original(job, data, size, offset)});
}

static void run_job(void *context)
{
    struct index_job *job = context;
    job->work(job);
    free(TAKE(job->cache));
}

static int deliver_job(void *context, void *finished)
{
    struct index_job *job = finished;
    if (job->failed)
        original_note_unreadable(job->index->original);
    return 0;
}

static void add_job(struct pool *pool, struct index_job job)
{
    pool_add(pool, xmemdup(&job, sizeof(job)));
}

static struct anchor_index *build_index(struct original *original, struct original *gaps, size_t least_stride)
{
    size_t stride = stride_for(original->size, least_stride);
    size_t slot_count = MIN(MIN_SLOTS + original->size / stride * SLOTS_PER_ANCHOR, SLOT_LIMIT);
    struct anchor_index *index = NEW(struct anchor_index);
    *index = (struct anchor_index){
        .original = original,
        .gaps = gaps,
        .needles = needles_new(original, piece_for(original->size)),
        .stride = stride,
        .slots = random_access_table(slot_count, sizeof(struct anchor_slot)),
        .slot_count = slot_count,
        .sieve = sieve_for(original->size, stride + ANCHOR - 1),
    };

    struct pool *pool =
        pool_new(&(struct pool_work){.run = run_job, .deliver = deliver_job, .release = free});
    add_job(pool, (struct index_job){.index = index, .work = fill_slots});
    for (uint64_t start = 0; start < original->size; start += PART_SIZE) {
        struct span part = {start, MIN(start + PART_SIZE, original->size)};
        add_job(pool, (struct index_job){.index = index, .work = fill_sieve, .part = part});
    }
    pool_flush(pool);
    pool_free(pool);
    return index;
}

struct anchor_index *index_new(struct original *original)
{
    return build_index(original, NULL, ANCHOR);
}

struct anchor_index *index_new_folded(struct original *original, struct original *gaps)
{
    return build_index(original, gaps, FOLDED_STRIDE);
}

uint64_t index_shortest(const struct anchor_index *index)
{
    return MIN(ANCHOR + FOLDED_STRIDE - 1, needles_shortest(index->needles, SHORTEST_UNLIKELY_MATCH));
}

void index_free(struct anchor_index *index)
{
    if (!index)
        return;
    needles_free(index->needles);
    sieve_cleanup(&index->sieve);
    free(index->slots);
    free(index);
}
