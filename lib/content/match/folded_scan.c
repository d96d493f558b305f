/*
 * Folds the original as a stream, and looks it up in a short text.
 *
 * Wrong guesses at a format turn any large ciphertext into a few kilobytes that resemble text. To index the
 * folded original for their sake would cost more than all the rest of the search. So the roles are swapped:
 * the anchor at every offset of the text goes into Bloom filters, and the folded original is sampled every
 * FOLDED_STRIDE bytes. The anchors of the index would be no closer, so a match that is sure to contain one of
 * them is sure to contain a sample. Files that fold to less than a piece are looked for one by one.
 *
 * Padding counts only in a match of PADDING_PIECE bytes. If all the samples of such a match are padding, they
 * overlap to form one run that is longer than LONG_PADDING. Shorter runs are therefore left out of the
 * filters.
 *
 * The original is divided into parts for all cores. A part begins with a file, or after UNESCAPING_REACH
 * bytes in which no escape begins, so it is unescaped just as it would be from the start. Each job reads on
 * into the next part, far enough for any match that begins in its own.
 */
#include "content/match/folded_scan.h"

#include <ctype.h>

#include "base/pool.h"
#include "content/match/folded.h"

#define PART_SIZE (8 * MIB)
#define QUIET_SEARCH_SIZE (4 * KIB)
#define OVERLAP (PADDING_PIECE + ANCHOR)

#define LONG_PADDING (PADDING_PIECE - 2 * ANCHOR)
/* A job leaves the answer to the index once its searches of the text add up to this many bytes. */
#define SEARCH_LIMIT (32 * PART_SIZE)
#define COARSE_WORD_LIMIT (4 * MIB / sizeof(uint64_t))

struct folded_scan {
    const struct original *original;
    struct bytes text;
    /* Both hold the anchors of `text`. The first has one bit for each and is quick, the second is seldom
     * wrong. */
    struct bloom coarse, fine;
    uint64_t folded_size;
};

struct scan_job {
    const struct folded_scan *scan;
    struct span part;
    size_t file; /* the one that is being read */
    struct fold_state state;
    struct buf pending;   /* the folded bytes from the next sample on */
    uint64_t folded_size; /* of what has been read */
    uint64_t own_size;    /* the share of that which came from `part` */
    uint64_t searched;
    bool may_match;
};

/* Hashes only the first and the last word of an anchor. */
static inline uint64_t hash_ends(const char *anchor)
{
    return (word_at(anchor) + 3 * word_at(anchor + ANCHOR - sizeof(uint64_t))) * GOLDEN_RATIO_64;
}

/* The bits below those that choose the word choose the bit. */
static inline unsigned coarse_bit(uint64_t hash)
{
    return (hash >> 32) % 64;
}

static void add_anchors(const struct folded_scan *scan)
{
    struct bytes text = scan->text;
    size_t run = 0; /* how many consecutive offsets have padding */
    for (size_t at = 0; at + ANCHOR <= text.size; at++) {
        run = is_padding(text.data + at) ? run + 1 : 0;
        if (run && run + ANCHOR < LONG_PADDING)
            continue;

        uint64_t hash = hash_ends(text.data + at);
        *bloom_word(&scan->coarse, hash) |= UINT64_C(1) << coarse_bit(hash);
        bloom_add(&scan->fine, hash_anchor(text.data + at));
    }
}

static void search_text(struct scan_job *job, const char *wanted, size_t size)
{
    struct bytes text = job->scan->text;
    job->searched += text.size;
    if (!job->may_match)
        job->may_match = job->searched > SEARCH_LIMIT || memmem(text.data, text.size, wanted, size);
}

static void sample_pending(struct scan_job *job)
{
    const struct bloom coarse = job->scan->coarse;
    const struct bytes pending = buf_bytes(&job->pending);
    size_t at = 0;
    for (; at + ANCHOR <= pending.size; at += FOLDED_STRIDE) {
        uint64_t hash = hash_ends(pending.data + at);
        if (*bloom_word(&coarse, hash) >> coarse_bit(hash) & 1 &&
            bloom_may_have(&job->scan->fine, hash_anchor(pending.data + at)))
            search_text(job, pending.data + at, ANCHOR);
    }
    buf_drop(&job->pending, at);
}

/* Folds and samples `range` of one file until `folded_size` reaches `limit`. The first bytes go to `head`. */
static void scan_range(struct scan_job *job, struct span range, uint64_t limit, struct buf *head)
{
    struct stored_extent extent = {.offset = range.start, .size = range.end - range.start};
    struct stored stored = {
        .fd = job->scan->original->fd, .extents = &extent, .count = 1, .size = extent.size};
    AUTO(stored_reader) struct stored_reader reader = stored_reader_open(&stored, 0, stored.size);
    AUTO(source) struct source *text = unescaping_open(&reader.source);

    for (struct bytes next; !job->may_match && job->folded_size < limit && source_next_piece(text, &next);) {
        size_t before = job->pending.size;
        fold(&job->state, next, &job->pending, NULL);
        size_t count = job->pending.size - before;

        buf_add(head, job->pending.data + before, MIN(count, ANCHOR - head->size));
        job->folded_size += count;
        sample_pending(job);
    }

    /* The index will report what cannot be read. */
    job->may_match |= reader.source.problem != NULL;
}

/* Any needle that is made of a short file begins with the file's `head`, less the white space at its end. */
static void check_short_file(struct scan_job *job, struct bytes head)
{
    while (head.size && isspace((uint8_t)head.data[head.size - 1]))
        head.size--;
    if (head.size >= SHORTEST_UNLIKELY_MATCH)
        search_text(job, head.data, head.size);
}

/* Scans `span` file by file, until `folded_size` reaches `limit`. */
static void scan_span(struct scan_job *job, struct span span, uint64_t limit)
{
    const struct original *original = job->scan->original;
    for (; job->file < original->files.count && !job->may_match && job->folded_size < limit; job->file++) {
        const struct original_file *file = &original->files.at[job->file];
        uint64_t file_end = file->offset + file->size, before = job->folded_size;
        struct span range = {MAX(span.start, file->offset), MIN(span.end, file_end)};
        AUTO(buf) struct buf head = {0};

        if (range.start < range.end)
            scan_range(job, range, limit, &head);

        bool starts_in_part = range.start == file->offset && range.start < job->part.end;
        if (starts_in_part && job->folded_size - before < piece_for(original->size) + SHORT_FILE_SLACK) {
            check_short_file(job, buf_bytes(&head));
            job->may_match |= range.end < file_end;
        }

        if (range.end < file_end)
            return;
        job->state = (struct fold_state){0};
    }
}

static void run_job(void *context)
{
    struct scan_job *job = context;
    scan_span(job, job->part, UINT64_MAX);
    job->own_size = job->folded_size;
    if (job->own_size)
        scan_span(job, (struct span){job->part.end, job->scan->original->size}, job->own_size + OVERLAP);
    buf_cleanup(&job->pending);
}

/* Failing stops the pool, which is right since one match is enough. */
static int deliver_job(void *context, void *finished)
{
    struct folded_scan *scan = context;
    const struct scan_job *job = finished;
    scan->folded_size += job->own_size;
    return job->may_match ? -1 : 0;
}

/* Returns an offset near `wanted`, which is in `file`, at which a part may begin. Returns 0 if there is none.
 */
static uint64_t find_part_start(const struct original *original, const struct original_file *file,
                                uint64_t wanted)
{
    if (wanted - file->offset < PART_SIZE / 2)
        return file->offset;

    char data[QUIET_SEARCH_SIZE];
    ssize_t size = original_read(original, data, sizeof(data), wanted);
    size_t quiet = 0;
    for (ssize_t i = 0; i < size; i++) {
        quiet = may_begin_any_escape(data[i]) ? 0 : quiet + 1;
        if (quiet == UNESCAPING_REACH)
            return wanted + (uint64_t)i + 1;
    }
    return 0;
}

static int scan_parts(struct folded_scan *scan, struct pool *pool)
{
    const struct original *original = scan->original;
    struct scan_job job = {.scan = scan};
    size_t file = 0;

    for (uint64_t wanted = PART_SIZE; wanted < original->size; wanted += PART_SIZE) {
        while (original->files.at[file].offset + original->files.at[file].size <= wanted)
            file++;

        job.part.end = find_part_start(original, &original->files.at[file], wanted);
        if (!job.part.end)
            continue;
        if (pool_add(pool, xmemdup(&job, sizeof(job))) < 0)
            return -1;
        job.part.start = job.part.end;
        job.file = file;
    }

    job.part.end = original->size;
    return pool_add(pool, xmemdup(&job, sizeof(job))) < 0 ? -1 : pool_flush(pool);
}

bool folded_scan_may_match(const struct original *original, struct bytes text)
{
    if (text.size < SHORTEST_UNLIKELY_MATCH)
        return false;

    struct folded_scan scan = {
        .original = original,
        .text = text,
        .coarse = bloom_of_words(MIN(text.size, COARSE_WORD_LIMIT)),
        .fine = bloom_of_words(text.size),
    };
    add_anchors(&scan);

    struct pool_work work = {.run = run_job, .deliver = deliver_job, .release = free, .context = &scan};
    struct pool *pool = pool_new(&work);
    bool matched = scan_parts(&scan, pool) < 0;
    pool_free(pool);
    bloom_cleanup(&scan.coarse);
    bloom_cleanup(&scan.fine);

    /* Less padding is enough for a match if the whole original is shorter. */
    return matched || scan.folded_size < PADDING_PIECE;
}
