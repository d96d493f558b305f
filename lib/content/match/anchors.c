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
/*
 * A regular anchor can be the only one in a run, and so bring two edge anchors with it. If the first table
 * overflows, one with this many slots for each regular anchor replaces it.
 */
#define SLOTS_PER_PADDED_ANCHOR 4
#define MIN_SLOTS 4096
/* Only data that was made for the purpose has this many different anchors with one slot and one tag. */
#define COLLISION_LIMIT 256
/* Edge anchors leave one in this many slots free, so that every walk ends soon. */
#define FREE_SLOT_SHARE 16
/* A slot has room for numbers below this. */
#define NUMBER_LIMIT ((UINT64_C(1) << (sizeof(struct anchor_slot) * CHAR_BIT - TAG_BITS)) - 1)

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
    /* One bit for each anchor, which is set if COPY_LIMIT like it are known to be indexed. */
    uint8_t has_enough[];
};

struct index_job {
    struct anchor_index *index;
    void (*work)(struct index_job *job);
    struct span part;
    struct copy_cache *cache; /* allocated on first use */
    uint64_t spare_slots;     /* how many more edge anchors there is room for */
    struct span run;          /* the latest run of padding, as far as it has been followed */
    struct map long_runs;     /* the patterns of which a run of PADDING_PIECE bytes is indexed */
    bool failed, overflowed, collided;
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
        job->cache =
            xcalloc(1, sizeof(*job->cache) + (index->regular_count + index->slot_count) / CHAR_BIT + 1);

    uint64_t first = 0; /* the number of the first copy */
    for (int copies = 0; probe_next(index, &probe);) {
        if (memcmp(anchor_at(job, anchor_offset(index, probe.number)), anchor, ANCHOR) != 0)
            continue;
        if (!copies)
            first = probe.number;

        copies++;
        uint8_t *bits = &job->cache->has_enough[first / CHAR_BIT], bit = (uint8_t)(1 << first % CHAR_BIT);
        if (copies == COPY_LIMIT || *bits & bit) {
            *bits |= bit;
            return true;
        }
    }
    return false;
}

static void fill_slot(struct anchor_index *index, struct probe free_slot, uint64_t number)
{
    uint64_t slot = (number + 1) << TAG_BITS | free_slot.tag;
    index->slots[free_slot.slot] = (struct anchor_slot){.low = (uint32_t)slot, .high = (uint8_t)(slot >> 32)};
}

/* Moves `probe` to the free slot for `anchor`. Returns false if the anchor is to be left out. */
static bool find_slot(struct index_job *job, struct probe *probe, const char *anchor)
{
    struct probe first = *probe;
    for (int tagged = 1; probe_next(job->index, probe); tagged++) {
        if (tagged == COPY_LIMIT && has_enough_copies(job, first, anchor))
            return false;
        if (tagged == COLLISION_LIMIT) {
            job->collided = true;
            return false;
        }
    }
    return true;
}

static void store_edge(struct index_job *job, struct probe free_slot, uint64_t offset)
{
    struct anchor_index *index = job->index;
    uint64_t number = index->regular_count + index->edges.count;
    if (!job->spare_slots || number == NUMBER_LIMIT) {
        job->overflowed = true;
        return;
    }

    job->spare_slots--;
    vec_push(&index->edges, offset);
    fill_slot(index, free_slot, number);
}

/* The bytes of the original from `start` to `end`. */
struct excerpt {
    const char *data;
    uint64_t start, end;
};

static const char *excerpt_at(const struct excerpt *excerpt, uint64_t offset)
{
    return excerpt->data + (offset - excerpt->start);
}

static void add_edge(struct index_job *job, const struct excerpt *excerpt, uint64_t offset)
{
    const char *anchor = excerpt_at(excerpt, offset);
    struct probe probe = probe_begin(job->index, hash_anchor(anchor));
    if (offset % job->index->stride && find_slot(job, &probe, anchor))
        store_edge(job, probe, offset);
}

/* The first copies of some padding may all lie in short runs, so one long run of it is indexed as well. */
static void add_long_run(struct index_job *job, const struct excerpt *excerpt)
{
    const char *anchor = excerpt_at(excerpt, job->run.start);
    struct map_entry *entry = map_put(&job->long_runs, (struct bytes){anchor, PADDING_PERIOD});
    if (entry->value)
        return;

    entry->value = job;
    struct probe probe = probe_begin(job->index, hash_anchor(anchor));
    while (probe_next(job->index, &probe))
        continue;
    store_edge(job, probe, job->run.start);
}

/* Whether the byte at `offset` equals the one that is a period of padding further on. */
static bool repeats_at(const struct excerpt *excerpt, uint64_t offset)
{
    const char *byte = excerpt_at(excerpt, offset);
    return byte[0] == byte[PADDING_PERIOD];
}

/* Follows the run around the padding at `offset` to its ends, or else to the end of the next anchor. */
static void follow_run(struct index_job *job, const struct excerpt *excerpt, uint64_t offset)
{
    struct span *run = &job->run;
    if (offset + ANCHOR > run->end) {
        *run = (struct span){offset, offset};
        while (run->start > excerpt->start && repeats_at(excerpt, run->start - 1))
            run->start--;
        if (run->start >= EDGE_CONTEXT)
            add_edge(job, excerpt, run->start - EDGE_CONTEXT);
    }

    bool was_short = run->end - run->start < PADDING_PIECE;
    uint64_t next_end = offset + job->index->stride + ANCHOR, limit = MIN(next_end, excerpt->end);
    const char *anchor = excerpt_at(excerpt, offset);
    bool goes_on = memcmp(anchor, anchor + PADDING_PERIOD, limit - offset - PADDING_PERIOD) == 0;

    run->end = goes_on ? limit : offset + ANCHOR;
    while (run->end < limit && repeats_at(excerpt, run->end - PADDING_PERIOD))
        run->end++;
    if (was_short && run->end - run->start >= PADDING_PIECE)
        add_long_run(job, excerpt);
    if (!goes_on && run->end + EDGE_CONTEXT <= excerpt->end)
        add_edge(job, excerpt, run->end + EDGE_CONTEXT - ANCHOR);
}

static void add_anchor(struct index_job *job, struct probe probe, const struct excerpt *excerpt,
                       uint64_t number)
{
    uint64_t offset = number * job->index->stride;
    const char *anchor = excerpt_at(excerpt, offset);
    if (find_slot(job, &probe, anchor))
        fill_slot(job->index, probe, number);
    else
        job->spare_slots++;

    if (!job->index->gaps && is_padding(anchor))
        follow_run(job, excerpt, offset);
}

static void try_fill_slots(struct index_job *job)
{
    const struct anchor_index *index = job->index;
    size_t stride = index->stride, per_read = READ_SIZE / stride + 1;
    /* follow_run() looks no further than this from an anchor. */
    size_t margin = stride + PADDING_PIECE, size = per_read * stride + 2 * margin;
    AUTO_FREE char *data = xrealloc(NULL, size, 1);

    job->spare_slots = index->slot_count - index->slot_count / FREE_SLOT_SHARE - index->regular_count;
    for (uint64_t first = 0; first < index->regular_count; first += per_read) {
        struct excerpt excerpt = {.data = data, .start = first * stride - MIN(first * stride, margin)};
        excerpt.end = excerpt.start + read_original(job, data, size, excerpt.start);
        if (job->failed || job->overflowed || job->collided)
            return;

        struct probe pending[PREFETCH_DISTANCE];
        size_t count = MIN(per_read, index->regular_count - first);
        for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
            struct probe *probe = &pending[i % PREFETCH_DISTANCE];
            if (i >= PREFETCH_DISTANCE)
                add_anchor(job, *probe, &excerpt, first + i - PREFETCH_DISTANCE);
            if (i < count)
                *probe = probe_begin(index, hash_anchor(excerpt_at(&excerpt, (first + i) * stride)));
        }
    }
}

static void job_cleanup(struct index_job *job)
{
    free(TAKE(job->cache));
    map_clear(&job->long_runs, NULL);
}

static void fill_slots(struct index_job *job)
{
    struct anchor_index *index = job->index;
    try_fill_slots(job);
    if (!job->overflowed)
        return;

    job_cleanup(job);
    *job = (struct index_job){.index = index, .work = job->work};
    free(index->slots);
    index->slot_count = MIN_SLOTS + index->regular_count * SLOTS_PER_PADDED_ANCHOR;
    index->slots = random_access_table(index->slot_count, sizeof(struct anchor_slot));
    index->edges.count = 0;
    try_fill_slots(job);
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
    job_cleanup(job);
}

static int deliver_job(void *context, void *finished)
{
    struct index_job *job = finished;
    struct original *original = job->index->original;
    if (job->failed)
        original_note_unreadable(original);
    if (job->overflowed || job->collided)
        original_note_problem(original,
                              "the source has more pieces that are alike than the index has room for");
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
        .regular_count = original->size < ANCHOR ? 0 : (original->size - ANCHOR) / stride + 1,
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
    free(index->edges.at);
    free(index);
}
