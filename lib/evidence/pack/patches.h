/* Text diffs between versions of files that are in packs, as `patch` events. */
#pragma once

#include "evidence/pack/pack.h"

/* A regular file or a missing one. */
struct packed_version {
    const struct pack *pack;
    const struct pack_file *file;
};

struct patch_request {
    const char *category, *name;
    struct packed_version before, after;
    struct event *patch; /* the result; NULL if a limit on all the files together was reached first */
};

/* It owns the patches. */
typedef VEC(struct patch_request) patch_requests;

struct patch_limits {
    size_t file_lines, total_lines;
};

/* Whether both are known, each is a regular file or missing, and their contents may differ. */
bool patch_is_possible(const struct pack_file *before, const struct pack_file *after);
/*
 * Makes the patches, the first ones first. All `before` versions are of one pack, and so are all `after`
 * versions. It fails, and makes none, if the contents do not match their digests.
 */
int patches_make(patch_requests *requests, struct patch_limits limits);
void patch_requests_cleanup(patch_requests *requests);
