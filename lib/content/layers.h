/* Decodes bytes layer by layer (compression, armour, archives), hashing each and looking for an original in
 * it. */
#pragma once

#include "base/map.h"
#include "content/decoders.h"
#include "content/matcher.h"
#include "content/statistics.h"

#define FORMAT_SIZE 64

/* A layer that decodes no further. */
struct core {
    char format[FORMAT_SIZE]; /* the layers around it, outermost first */
    uint64_t size, entropy;
    bool random;
    struct digest digest;
};

/* Set the first group, and zero the rest. It can be used on several inputs, and adds up. */
struct peeling {
    struct original *original; /* with its index, or both NULL */
    struct index *index;
    uint64_t budget; /* the bytes that may still be decoded */

    coverage found;
    uint64_t hits;
    struct map whole;         /* the original's files that some layer equals */
    uint64_t packed;          /* the best compression around any of those, in thousandths; 0 for none */
    char format[FORMAT_SIZE]; /* the layers that first led to the original */
    struct core largest;
    char *broken;   /* why a layer that was recognised could not be decoded */
    bool exhausted; /* the budget or the depth was reached */
};

/* With `forced`, the outermost layer is taken to be that and is not itself examined. */
void peel(struct peeling *peeling, struct source *source, const struct encoding *forced);
/* The name of the outermost layer, "text" or "data". */
const char *sniff_format(struct bytes head);
void peeling_cleanup(struct peeling *peeling);
