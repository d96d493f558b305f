/* What a finished search amounts to: the original is all there, something of it is not, or we cannot tell. */
#pragma once

#include "content/match/layers.h"

struct outcome {
    bool complete;
    uint64_t bytes;   /* of the original, that are there */
    uint64_t names;   /* how many an archive has right, if it has all */
    char *difference; /* names what is wrong or missing, where that can be said */
    char *doubt;      /* why it may be there all the same */
};

/* `size` is that of the input, and `compressible` as original_compressibility() gives it. */
struct outcome outcome_of_files(struct peeling *peeling, uint64_t size, uint64_t compressible);
/* Unlike a file, traffic may have the original in pieces, and a tree as files without their names. */
struct outcome outcome_of_traffic(struct peeling *peeling, uint64_t size, uint64_t compressible);
void outcome_cleanup(struct outcome *outcome);

/* How many bytes of the original were found in any form. */
uint64_t outcome_matched(struct peeling *peeling);
/* Why finding nothing does not rule out a leak, or NULL. The caller frees it. */
char *outcome_unsearched(const struct peeling *peeling, bool in_traffic);
