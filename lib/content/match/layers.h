/* Decodes bytes layer by layer (compression, armour, archives), hashing each and looking for an original in
 * it. */
#pragma once

#include "base/map.h"
#include "content/decode/decoders.h"
#include "content/match/folded.h"
#include "content/match/listing.h"
#include "content/match/statistics.h"

#define FORMAT_SIZE 64
#define DEPTH_LIMIT 6

/* A layer that decodes no further. */
struct core {
    char format[FORMAT_SIZE]; /* the layers around it, outermost first */
    uint64_t size, entropy;
    bool random, binary;
    struct digest digest;
};

/* Set the first group, and zero the rest. It can be used on several inputs, and adds up. */
struct peeling {
    struct original *original; /* with its index and its folded form, or all NULL */
    struct index *index;
    uint64_t budget; /* the bytes that may still be decoded */
    struct folded *folded;
    bool jumped, whole_in_order; /* as in struct matcher, for any of them */
    bool wants_all;              /* how much of the original is there matters, and not only whether some is */

    /* What was found of the original. */
    coverage found, found_folded;
    uint64_t hits;
    char format[FORMAT_SIZE];   /* the layers that first led to it */
    const struct needle *scrap; /* the longest weak needle */
    struct map whole;           /* its files that some layer equals */
    struct map last_equal;      /* for each content, the last of its files to be counted in `whole` */
    uint64_t whole_hits;        /* how many layers equalled a file */
    const struct original_file *last_whole;
    uint64_t loose_hits; /* how many of those layers were not in an archive */
    uint64_t packed;     /* the best compression around any of them, in thousandths; 0 for none */
    struct listing listing;
    uint64_t member_hits; /* hits that were in members of archives */

    /* What the input is like. */
    struct core largest;
    uint64_t core_bytes, orderly_bytes; /* in all cores, and in those that do not look random */
    uint64_t explained;                 /* how much of the input was in a known compressed format */
    const char *cipher_framing;         /* what a core is that may be ciphertext without looking random */
    bool encrypted_members;

    /* What was not examined. */
    char *broken;           /* why a layer that was recognised is damaged */
    char *unsupported;      /* why one could not be decoded, although it may be sound */
    const char *unsearched; /* a part of a protocol that could hide a piece */
    bool has_cut_body;      /* an HTTP body ended in the middle of a compressed stream */
    bool has_split_body;    /* a later body may be the rest of that */
    bool exhausted;         /* the budget or the depth was reached */

    /* The state of the search. */
    struct scratch *collected; /* if set, it gets the decoded bytes that decode no further */
    unsigned open_members, open_carriers;
    bool guessing;  /* the bytes may be garbage */
    bool repeating; /* they may have been seen already in another form */
};

/* How the outermost layer is to be taken. With neither, it is detected and is itself examined. */
struct forced {
    const struct encoding *encoding;
    const struct archive_format *archive;
};

struct peeled {
    uint64_t consumed; /* of the input, by an outermost layer that compresses or is an archive */
    uint64_t produced; /* by the outermost layer */
    bool finished;     /* the outermost layer is an encoding, and was decoded to its proper end */
    bool broken;       /* set by peel_guess() */
};

struct peeled peel(struct peeling *peeling, struct reading *reading, struct forced forced);
/*
 * Peels bytes that may not be what they are taken for. That adds what it finds of the original, but does not
 * describe the input. With `trusted`, a format that cannot be decoded is noted although nothing came out of
 * it.
 */
struct peeled peel_guess(struct peeling *peeling, struct reading reading, struct forced forced, bool trusted);
/* Takes over what a finished matcher found in bytes of that format. */
void peeling_note_matches(struct peeling *peeling, const struct matcher *matcher, const char *format,
                          bool random);
/*
 * Lists a member that has just been peeled, before which `whole_hits` had the given value. One that only
 * decodes to a file of the original is listed without its extension, as gzip -r names them.
 */
void peeling_list_member(struct peeling *peeling, struct container *container,
                         const struct archive_member *member, uint64_t size, uint64_t whole_hits);
/* The name of the outermost layer, "text" or "data". */
const char *sniff_format(struct bytes head);
void peeling_cleanup(struct peeling *peeling);
