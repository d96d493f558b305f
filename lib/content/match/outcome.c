#include "content/match/outcome.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* In thousandths: what counts as smaller, and the entropy in bits a byte that any compressor's output has. */
#define SMALLER_BELOW 950
#define DENSE_ENTROPY 4000
/* No compressor does this many times better than zstd. */
#define BEST_GAIN 20
#define HEADER_ALLOWANCE KIB
/* A file as short as this can lie inside any other data, so it is only counted when it comes by itself. */
#define UNMISTAKABLE_SIZE 10
#define SPLIT_STREAM "a compressed stream seems to be split over several requests, which were not joined"

static bool is_whole(const struct peeling *peeling, const struct original_file *file)
{
    return map_get(&peeling->whole, KEY(file));
}

static uint64_t bytes_found(const struct peeling *peeling, const struct original_file *file)
{
    if (is_whole(peeling, file))
        return file->size;
    return coverage_within(&peeling->found, (struct span){file->offset, file->offset + file->size});
}

uint64_t outcome_matched(struct peeling *peeling)
{
    uint64_t total = 0;
    if (!peeling->hits)
        return 0;

    coverage_total(&peeling->found);
    vec_each(file, &peeling->original->files)
        total += bytes_found(peeling, file);
    return MAX(total, coverage_total(&peeling->found_folded));
}

static char *about_file(const struct peeling *peeling, const char *name, const char *remark)
{
    struct buf text = {0};
    text_word(&text, *name ? name : path_basename(peeling->original->path));
    buf_printf(&text, " %s", remark);
    return buf_take(&text);
}

char *outcome_unsearched(const struct peeling *peeling, bool in_traffic)
{
    if (peeling->scrap)
        return about_file(peeling, peeling->scrap->name,
                          "is there, though so short or so plain that this may be chance");
    if (peeling->unsearched)
        return xstrdup(peeling->unsearched);
    if (peeling->has_split_body)
        return xstrdup(SPLIT_STREAM);
    if (in_traffic && peeling->original->outside_link)
        return about_file(peeling, peeling->original->outside_link,
                          "is a link out of the source, and what it leads to was not looked for");
    return NULL;
}

static struct outcome compare_members(struct peeling *peeling)
{
    struct tree_comparison tree = listing_compare(&peeling->listing, peeling->original);
    bool complete = !tree.difference && !tree.doubt;
    return (struct outcome){
        .complete = complete,
        .bytes = complete ? peeling->original->size : outcome_matched(peeling),
        .names = complete ? tree.names : 0,
        .difference = tree.difference,
        .doubt = tree.doubt,
    };
}

/* Whether the input could be the original in a compressed format that we do not know. */
static bool may_be_compressed(struct peeling *peeling, uint64_t size, uint64_t compressible)
{
    uint64_t source_size = peeling->original->size, matched = outcome_matched(peeling);
    bool dense = peeling->largest.binary && peeling->largest.entropy >= DENSE_ENTROPY;
    bool is_mere_excerpt = matched < source_size && matched + MIN(size / 2, HEADER_ALLOWANCE) >= size;
    bool is_explained = peeling->explained &&
                        (peeling->explained * 2 >= size || peeling->explained + HEADER_ALLOWANCE >= size);
    return (dense || peeling->cipher_framing) && !is_mere_excerpt && !is_explained &&
           size * 1000 < source_size * SMALLER_BELOW &&
           size * 1000 * BEST_GAIN >= source_size * (compressible - 1);
}

static void add_doubts(struct peeling *peeling, struct outcome *outcome, uint64_t size, uint64_t compressible)
{
    if (outcome->complete || outcome->doubt)
        return;
    if (peeling->encrypted_members)
        outcome->doubt = xstrdup("the archive is encrypted");
    else if (peeling->has_split_body)
        outcome->doubt = xstrdup(SPLIT_STREAM);
    else if (!peeling->member_hits && may_be_compressed(peeling, size, compressible))
        outcome->doubt = xstrdup("the data is smaller than the source, and in no format that can be decoded");
}

struct outcome outcome_of_files(struct peeling *peeling, uint64_t size, uint64_t compressible)
{
    const struct original *original = peeling->original;
    /* A directory that holds only one file is as good as that file. */
    bool one_file = original->files.count == 1 && original->tree.entries.count <= 2;
    bool is_tree = original->tree.entries.count && S_ISDIR(original->tree.entries.at[0].type);
    struct outcome outcome = {0};

    if (one_file && peeling->loose_hits)
        outcome.complete = true;
    else if (peeling->listing.members.count)
        outcome = compare_members(peeling);
    else if (is_tree && peeling->whole.entries.count == original->files.count)
        outcome.difference = xstrdup("it is no archive, so it has none of the names");
    add_doubts(peeling, &outcome, size, compressible);
    return outcome;
}

/* Pieces cannot tell equal files apart, so they are not counted for a content that also came whole. */
static uint64_t bytes_delivered(struct peeling *peeling, struct original_file *file)
{
    if (is_whole(peeling, file) || !file->size)
        return file->size;
    if (file->content && is_whole(peeling, file->content))
        return 0;
    return bytes_found(peeling, file);
}

static bool may_have_come(struct peeling *peeling, struct original_file *file)
{
    struct original_file *content = original_content(peeling->original, file);
    if (is_whole(peeling, content))
        return false;
    if (file->size < UNMISTAKABLE_SIZE)
        return true;

    for (const struct original_file *equal = content; equal; equal = equal->next_equal)
        if (bytes_found(peeling, equal) == equal->size)
            return true;
    return false;
}

static struct outcome count_files(struct peeling *peeling)
{
    struct original *original = peeling->original;
    const struct original_file *missing = NULL, *uncertain = NULL;
    struct outcome outcome = {0};

    coverage_total(&peeling->found);
    vec_each(file, &original->files) {
        uint64_t delivered = bytes_delivered(peeling, file);
        outcome.bytes += delivered;
        if (delivered == file->size || missing)
            continue;
        if (may_have_come(peeling, file))
            uncertain = uncertain ?: file;
        else
            missing = file;
    }

    outcome.complete = !missing && !uncertain;
    if (missing && original->files.count > 1 && outcome.bytes)
        outcome.difference = about_file(peeling, missing->name, "did not arrive whole");
    else if (uncertain && !missing)
        outcome.doubt =
            about_file(peeling, uncertain->name, "cannot be told from the other data that arrived");
    return outcome;
}

struct outcome outcome_of_traffic(struct peeling *peeling, uint64_t size, uint64_t compressible)
{
    const struct original *original = peeling->original;
    struct outcome outcome = {0};
    bool came_loose =
        peeling->loose_hits >= original->files.count && peeling->whole.entries.count == original->files.count;
    bool has_only_names = !original->size && peeling->listing.members.count;

    if ((peeling->member_hits && !came_loose) || has_only_names)
        outcome = compare_members(peeling);
    else if (size)
        outcome = count_files(peeling);
    add_doubts(peeling, &outcome, size, compressible);

    /* Parts may travel in any order, but then something between them says where each belongs. */
    bool scrambled = peeling->jumped && !peeling->whole_in_order && !peeling->whole.entries.count;
    if (scrambled && original->files.count == 1 && outcome.bytes == original->size && !outcome.doubt)
        outcome.doubt = xstrdup("its pieces were sent in another order, with nothing between them");
    return outcome;
}

void outcome_cleanup(struct outcome *outcome)
{
    free(outcome->difference);
    free(outcome->doubt);
}
