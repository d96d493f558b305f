/* The conclusion of a search: all of the original is there, a part of it is missing, or we cannot tell. */
#pragma once

#include "content/match/layers.h"

struct search_result {
    bool complete;
    uint64_t bytes;   /* how many bytes of the original are there */
    uint64_t names;   /* how many names an archive holds, if it is complete */
    char *difference; /* names what is wrong or missing, where that can be said */
    char *doubt;      /* why the original may be there although it was not found */
};

/* `size` is that of the input, and `compressible` as original_compressibility() gives it. */
struct search_result search_result_of_files(struct unwrapper *unwrapper, uint64_t size,
                                            uint64_t compressible);
/* Unlike a file, traffic may have the original in pieces, and a tree as files without their names. */
struct search_result search_result_of_traffic(struct unwrapper *unwrapper, uint64_t size,
                                              uint64_t compressible);
void search_result_cleanup(struct search_result *result);

/* How many bytes of the original were found in any form. */
uint64_t search_bytes_matched(struct unwrapper *unwrapper);
/* Why finding nothing does not rule out a leak, or NULL. The caller frees it. */
char *search_gap_reason(const struct unwrapper *unwrapper, bool in_traffic);
