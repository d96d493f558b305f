/* Which files to look at before and after a run. Claims and options add to it. */
#pragma once

#include "base/glob.h"

enum detail {
    DETAIL_ROOT,   /* only where each glob's root really is */
    DETAIL_STAT,   /* identity and metadata only */
    DETAIL_SAMPLE, /* digests too, until that gets expensive: for watching trees that can be huge */
    DETAIL_HASH,
    DETAIL_DECODE, /* also what each file decodes to */
};

enum when {
    WHEN_BEFORE = 1,
    WHEN_AFTER = 2,
    WHEN_CHECKED = 4, /* after the check command too, since that may be what makes the file */
};

struct request {
    globs set;
    unsigned when;
    enum detail detail;
};

/* SRC is matched against a file, or against the network's flows if `destination` is NULL. */
struct pairing {
    char *source, *destination;
};

struct hash_plan {
    VEC(struct request) requests;
    VEC(struct pairing) pairings;
};

/* Takes over `set`. */
void plan_request(struct hash_plan *plan, globs *set, unsigned when, enum detail detail);
/* Adds patterns from the command line, which start at the working directory. */
int plan_patterns(struct hash_plan *plan, const strings *patterns, unsigned when, enum detail detail);
void plan_pairing(struct hash_plan *plan, const char *source, const char *destination);
void hash_plan_cleanup(struct hash_plan *plan);
