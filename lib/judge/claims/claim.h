/* Parsed claims, and the table of the kinds of claim. ks-claims(5) describes the language. */
#pragma once

#include "evidence/bundle/input.h"
#include "evidence/hash_plan.h"
#include "judge/claims/regex.h"

struct claim;
struct finding;
struct model;

/* What ks-run must gather for a claim, beyond the digests of SRC before and DST after. */
enum wants {
    WANTS_SCANS = 1 << 0,      /* a scan of the globs' matches, before and after the run */
    WANTS_STAT = 1 << 1,       /* a stat of the matches, before the run */
    WANTS_ROOTS = 1 << 2,      /* only where the globs' leading directories resolve to */
    WANTS_CONTENT = 1 << 3,    /* SRC compared with DST, or with the flows if there is no DST */
    WANTS_PAYLOAD = 1 << 4,    /* every byte that is sent, even if that slows the sender */
    WANTS_SAMPLES = 1 << 5,    /* a dense profile */
    WANTS_ENFORCING = 1 << 6,  /* once it fails it stays failed, so ks-run --enforce can end the run */
    WANTS_UNREAD = 1 << 7,     /* its matches must not be opened for reading */
    WANTS_PEER_NAMES = 1 << 8, /* packets, for the host names in them */
    WANTS_PROJECT = 1 << 9,    /* the project's edits, and what test runners were told and printed */
    WANTS_READS = 1 << 10,     /* each read of a file, and not only its open */
    WANTS_MEMORY = 1 << 11,    /* the calls that map memory */
    WANTS_PASSES = 1 << 12,    /* the judge must count the passed tests that the output reports */
};

/*
 * What a PASS or a FAIL needs of the evidence. decide_claim() turns a result that lacks it into UNKNOWN. A
 * requirement that is left out is the strictest: every aspect in full.
 */
struct requirement {
    /* These aspects are known in full, without a blind spot or a dropped event. */
    unsigned complete;
    /* It needs no aspect of the recording, because it is read from digests and comparisons. */
    bool scans_only;
    /* One event that shows the result, named with cite_witness(), is enough in place of the above. */
    bool or_witness;
};

struct claim_kind {
    const char *name;
    /* Both the help and the grammar: lower-case words are literal, and parse.c knows the upper-case ones. */
    const char *usage;
    unsigned wants; /* enum wants */
    struct requirement pass, fail;
    bool is_prohibition; /* it forbids some activity, so it passes if only trusted daemons broke it */
    bool at_stop;        /* it can be judged while an agent waits, and the agent can put it right */
    bool declaration;    /* it says something about the other lines, and has no verdict */
    void (*judge)(struct finding *finding, const struct claim *claim);
};

/* Ends with an entry that has no name. */
extern const struct claim_kind claim_kinds[];

struct claim {
    const struct claim_kind *kind;
    char *text; /* with its variables filled in */

    /* The arguments, by their names in the kind's usage. */
    char *source, *destination; /* SRC and DST */
    strings globs;              /* GLOB and !GLOB */
    strings pattern;            /* the words of PATTERN, or of a DAEMON that is a command */
    strings peers;              /* ADDR, or a DAEMON that is a socket */
    int64_t number;             /* N, COUNT, STATUS, TIME in nanoseconds or SIZE in bytes */
    char *word;                 /* SYMBOL, NAME, or the text of REGEX */
    bool successfully;
    struct regex *regex;
    struct claim *inner; /* CLAIM */
};

typedef VEC(struct claim *) claims;

/* Adds the claims in `text`. Errors say `origin` and the line. */
int claims_parse(const char *text, const char *origin, const strings *defines, claims *list);
/* How many of the claims get a verdict, which declarations do not. */
size_t claims_count(const claims *list);
/* Removes all but the first `count`. */
void claims_truncate(claims *list, size_t count);
void claims_cleanup(claims *list);

/* The directories that a claim's relative paths and its ~ stand for. */
struct anchor {
    const char *directory, *home;
};

/* The anchor of the recorded run. */
struct anchor anchor_of(const struct model *model);
/* An absolute path, which the caller frees. */
char *anchor_path(struct anchor anchor, const char *path);
void anchor_globs(struct anchor anchor, const strings *patterns, globs *set);
/* The union of the claims' `wants`. */
unsigned claims_wants(const claims *list);
/* Adds what must be hashed to judge the claims. */
void claims_plan(const claims *list, struct anchor anchor, struct hash_plan *plan);
