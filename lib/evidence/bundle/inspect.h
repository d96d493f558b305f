/* Listing, checking and unpacking one bundle. */
#pragma once

#include "evidence/bundle/output.h"

struct inspection {
    const char *unpack_to;    /* a directory that is empty or does not exist yet; may be NULL */
    const struct key *signer; /* the public key that must verify its signature; may be NULL */
    struct output *listing;   /* where to list its members; may be NULL */
};

enum integrity {
    INTEGRITY_ERROR = -1, /* the bundle could not be checked; this is the value of fail() */
    INTEGRITY_INTACT,
    INTEGRITY_DAMAGED, /* the error message says how */
};

/* Nothing is unpacked unless the bundle is intact. */
enum integrity bundle_inspect(const char *path, const struct inspection *inspection);
