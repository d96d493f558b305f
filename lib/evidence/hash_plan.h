/*
 * Which files to examine before and after a run, and in how much detail. Claims and options add to the plan.
 */
#pragma once

#include "base/glob.h"

/* How much to find out about each file. Each level includes those before it. */
enum detail {
    DETAIL_ROOT,   /* only the resolved path of each glob's root */
    DETAIL_STAT,   /* identity and metadata only */
    DETAIL_SAMPLE, /* digests too, until that gets expensive: for watching trees that can be huge */
    DETAIL_HASH,   /* a digest of every file */
    DETAIL_DECODE, /* also what each file decodes to */
};

/* The points in a run at which files are examined. These are flags. */
enum when {
    WHEN_BEFORE = 1,
    WHEN_AFTER = 2,
    WHEN_CHECKED = 4, /* after the check command too, since that may be what makes the file */
};

struct request {
    globs set;
    unsigned when; /* enum when */
    enum detail detail;
};

/* Asks to search the file `destination`, or the network's flows if that is NULL, for the contents of
 * `source`. */
struct content_pairing {
    char *source, *destination;
};

struct hash_plan {
    VEC(struct request) requests;
    VEC(struct content_pairing) pairings;
};

/* Adds a request. It takes ownership of the globs and leaves `*set` empty. */
void plan_request(struct hash_plan *plan, globs *set, unsigned when, enum detail detail);
/* Adds patterns from the command line, which start at the working directory. */
int plan_patterns(struct hash_plan *plan, const strings *patterns, unsigned when, enum detail detail);
/* Adds a pairing, unless the plan has it already. */
void plan_pairing(struct hash_plan *plan, const char *source, const char *destination);
void hash_plan_cleanup(struct hash_plan *plan);
