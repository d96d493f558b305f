/* Listing, checking and unpacking one bundle. */
#pragma once

#include "evidence/bundle/output.h"

struct inspection {
    const char *unpack_to;    /* a directory that is empty or does not exist yet; may be NULL */
    const struct key *signer; /* who must have signed it; may be NULL */
    struct output *listing;   /* may be NULL */
};

enum integrity {
    INTEGRITY_TROUBLE = -1, /* the work could not be done */
    INTEGRITY_WHOLE,
    INTEGRITY_DAMAGED, /* the error message says how */
};

/* Nothing is unpacked unless the bundle is whole. */
enum integrity bundle_inspect(const char *path, const struct inspection *inspection);
