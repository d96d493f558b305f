/* Turns the results of a search into an outcome, for files and for network traffic. */
#include "content/match/search_result.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* Data is smaller than the source if it has fewer than this many thousandths of its size. */
#define SMALLER_BELOW 950
/* Any compressor's output has at least this entropy, in thousandths of a bit per byte. */
#define DENSE_ENTROPY 4000
/* No compressor does this many times better than zstd. */
#define BEST_GAIN 20
#define HEADER_ALLOWANCE KIB
/* A file as short as this can lie inside any other data, so it is only counted when it comes by itself. */
#define UNMISTAKABLE_SIZE 10
#define SPLIT_STREAM "a compressed stream seems to be split over several requests, which were not joined"

static bool is_whole(const struct unwrapper *unwrapper, const struct original_file *file)
{
    return map_get(&unwrapper->whole, KEY(file));
}

static uint64_t bytes_found(const struct unwrapper *unwrapper, const struct original_file *file)
{
    if (is_whole(unwrapper, file))
        return file->size;
    return coverage_within(&unwrapper->found, (struct span){file->offset, file->offset + file->size});
}

uint64_t search_bytes_matched(struct unwrapper *unwrapper)
{
    uint64_t total = 0;
    if (!unwrapper->hits)
        return 0;

    coverage_total(&unwrapper->found);
    vec_each(file, &unwrapper->original->files)
        total += bytes_found(unwrapper, file);
    return MAX(total, coverage_total(&unwrapper->found_folded));
}

static char *about_file(const struct unwrapper *unwrapper, const char *name, const char *remark)
{
    struct buf text = {0};
    text_word(&text, *name ? name : path_basename(unwrapper->original->path));
    buf_printf(&text, " %s", remark);
    return buf_take(&text);
}

char *search_gap_reason(const struct unwrapper *unwrapper, bool in_traffic)
{
    if (unwrapper->weak_match)
        return about_file(unwrapper, unwrapper->weak_match->name,
                          "is there, though so short or so plain that this may be chance");
    if (unwrapper->unsearched)
        return xstrdup(unwrapper->unsearched);
    if (unwrapper->has_split_body)
        return xstrdup(SPLIT_STREAM);
    if (in_traffic && unwrapper->original->outside_link)
        return about_file(unwrapper, unwrapper->original->outside_link,
                          "is a link out of the source, and what it leads to was not looked for");
    return NULL;
}

static struct search_result compare_members(struct unwrapper *unwrapper)
{
    struct tree_comparison tree = listing_compare(&unwrapper->listing, unwrapper->original);
    bool complete = !tree.difference && !tree.doubt;
    return (struct search_result){
        .complete = complete,
        .bytes = complete ? unwrapper->original->size : search_bytes_matched(unwrapper),
        .names = complete ? tree.names : 0,
        .difference = tree.difference,
        .doubt = tree.doubt,
    };
}

/* Whether the input could be the original in a compressed format that we do not know. */
static bool may_be_compressed(struct unwrapper *unwrapper, uint64_t size, uint64_t compressible)
{
    uint64_t source_size = unwrapper->original->size, matched = search_bytes_matched(unwrapper);
    bool dense = unwrapper->largest.binary && unwrapper->largest.entropy >= DENSE_ENTROPY;
    bool is_mere_excerpt = matched < source_size && matched + MIN(size / 2, HEADER_ALLOWANCE) >= size;
    bool is_explained = unwrapper->explained &&
                        (unwrapper->explained * 2 >= size || unwrapper->explained + HEADER_ALLOWANCE >= size);
    return (dense || unwrapper->cipher_format) && !is_mere_excerpt && !is_explained &&
           size * 1000 < source_size * SMALLER_BELOW &&
           size * 1000 * BEST_GAIN >= source_size * (compressible - 1);
}

static void add_doubts(struct unwrapper *unwrapper, struct search_result *result, uint64_t size,
                       uint64_t compressible)
{
    if (result->complete || result->doubt)
        return;
    if (unwrapper->encrypted_members)
        result->doubt = xstrdup("the archive is encrypted");
    else if (unwrapper->has_split_body)
        result->doubt = xstrdup(SPLIT_STREAM);
    else if (!unwrapper->member_hits && may_be_compressed(unwrapper, size, compressible))
        result->doubt = xstrdup("the data is smaller than the source, and in no format that can be decoded");
}

struct search_result search_result_of_files(struct unwrapper *unwrapper, uint64_t size, uint64_t compressible)
{
    const struct original *original = unwrapper->original;
    /* A directory that holds only one file is as good as that file. */
    bool one_file = original->files.count == 1 && original->tree.entries.count <= 2;
    bool is_tree = original->tree.entries.count && S_ISDIR(original->tree.entries.at[0].type);
    struct search_result result = {0};

    if (one_file && unwrapper->unarchived_hits)
        result.complete = true;
    else if (unwrapper->listing.members.count)
        result = compare_members(unwrapper);
    else if (is_tree && unwrapper->whole.entries.count == original->files.count)
        result.difference = xstrdup("it is no archive, so it has none of the names");
    add_doubts(unwrapper, &result, size, compressible);
    return result;
}

/* Pieces cannot tell equal files apart, so they are not counted for a content that also came whole. */
static uint64_t bytes_delivered(struct unwrapper *unwrapper, struct original_file *file)
{
    if (is_whole(unwrapper, file) || !file->size)
        return file->size;
    if (file->content && is_whole(unwrapper, file->content))
        return 0;
    return bytes_found(unwrapper, file);
}

/* Whether a file that was not counted could have arrived without our being able to tell. */
static bool may_have_arrived(struct unwrapper *unwrapper, struct original_file *file)
{
    struct original_file *content = original_content(unwrapper->original, file);
    if (is_whole(unwrapper, content))
        return false;
    if (file->size < UNMISTAKABLE_SIZE)
        return true;

    for (const struct original_file *equal = content; equal; equal = equal->next_equal)
        if (bytes_found(unwrapper, equal) == equal->size)
            return true;
    return false;
}

static struct search_result count_files(struct unwrapper *unwrapper)
{
    struct original *original = unwrapper->original;
    const struct original_file *missing = NULL, *uncertain = NULL;
    struct search_result result = {0};

    coverage_total(&unwrapper->found);
    vec_each(file, &original->files) {
        uint64_t delivered = bytes_delivered(unwrapper, file);
        result.bytes += delivered;
        if (delivered == file->size || missing)
            continue;
        if (may_have_arrived(unwrapper, file))
            uncertain = uncertain ?: file;
        else
            missing = file;
    }

    result.complete = !missing && !uncertain;
    if (missing && original->files.count > 1 && result.bytes)
        result.difference = about_file(unwrapper, missing->name, "did not arrive whole");
    else if (uncertain && !missing)
        result.doubt =
            about_file(unwrapper, uncertain->name, "cannot be told from the other data that arrived");
    return result;
}

struct search_result search_result_of_traffic(struct unwrapper *unwrapper, uint64_t size,
                                              uint64_t compressible)
{
    const struct original *original = unwrapper->original;
    struct search_result result = {0};
    bool arrived_unarchived = unwrapper->unarchived_hits >= original->files.count &&
                              unwrapper->whole.entries.count == original->files.count;
    bool has_only_names = !original->size && unwrapper->listing.members.count;

    if ((unwrapper->member_hits && !arrived_unarchived) || has_only_names)
        result = compare_members(unwrapper);
    else if (size)
        result = count_files(unwrapper);
    add_doubts(unwrapper, &result, size, compressible);

    /* Parts may be sent in any order, but then a header between them must say where each one belongs. */
    bool scrambled = unwrapper->jumped && !unwrapper->whole_in_order && !unwrapper->whole.entries.count;
    if (scrambled && original->files.count == 1 && result.bytes == original->size && !result.doubt)
        result.doubt = xstrdup("its pieces were sent in another order, with nothing between them");
    return result;
}

void search_result_cleanup(struct search_result *result)
{
    free(result->difference);
    free(result->doubt);
}
