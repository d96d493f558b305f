/* Armour, containers and HTTP chunks, searched for an original. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

#include "content/match/search.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct original *original;
    static struct anchor_index *index;
    static struct folded folded;
    CHECK((original = original ?: original_open("LICENSE")));
    index = index ?: index_new(original);
    AUTO_CLOSE int fd = open(as_file((struct bytes){data, size}), O_RDONLY);
    AUTO(unwrapper) struct unwrapper unwrapper = {
        .original = original, .index = index, .budget = MIB, .folded = &folded, .wants_all = true};
    folded.original = original;
    search_stored(
        &unwrapper,
        &(struct stored){.fd = fd, .extents = &(struct stored_extent){0, size}, .count = 1, .size = size});
    struct tree_comparison tree = listing_compare(&unwrapper.listing, original);
    tree_comparison_cleanup(&tree);
    return 0;
}
