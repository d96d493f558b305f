/*
 * Unwraps bytes layer by layer (compression, text encodings, archives). Each layer is hashed and searched for
 * the original. layers.c explains the mechanism.
 */
#pragma once

#include "base/map.h"
#include "content/decode/decoders.h"
#include "content/match/folded.h"
#include "content/match/listing.h"
#include "content/match/statistics.h"

/* Room for the names of nested layers, such as "gzip+tar". */
#define FORMAT_SIZE 64
#define DEPTH_LIMIT 6

/* A leaf is a layer that decodes no further. */
struct leaf_layer {
    char format[FORMAT_SIZE]; /* the layers around it, outermost first */
    uint64_t size, entropy;
    bool random, binary;
    struct digest digest; /* only if there is no original */
};

/*
 * The state and the results of a search. The caller sets the fields up to `wants_all` and zeroes the rest.
 * One unwrapper can be used on several inputs, and its results add up.
 */
struct unwrapper {
    /*
     * What to look for. All three are NULL if the input is only to be decoded. With `original` alone, only
     * its whole files are recognised, in formats that need no guessing.
     */
    struct original *original;
    struct anchor_index *index;
    struct folded *folded;

    uint64_t budget; /* how many more bytes may be decoded */
    bool wants_all;  /* the caller needs to know how much of the original is there, not only whether any is */

    /* What was found of the original. A hit is a layer that held some of it. */
    coverage found, found_folded;
    uint64_t hits;
    uint64_t member_hits;            /* the hits that were inside members of archives */
    char format[FORMAT_SIZE];        /* the layers around the first hit */
    const struct needle *weak_match; /* the longest weak needle that was found */
    bool jumped, whole_in_order;     /* set if any matcher set its field of the same name */
    struct map whole;                /* the files of the original that some layer equals */
    struct map last_equal;    /* for each group of equal files, the last one that was added to `whole` */
    uint64_t whole_hits;      /* how many layers equalled a file */
    uint64_t unarchived_hits; /* how many of those layers were outside any archive */
    const struct original_file *last_whole; /* the file that the latest of those layers equalled */
    uint64_t packed; /* the best compression ratio around any of them, in thousandths; 0 for none */
    struct listing listing;

    /* A summary of the input, which speculative decoding leaves unchanged. */
    struct leaf_layer largest;
    uint64_t leaf_bytes;       /* the size of all leaves */
    uint64_t nonrandom_bytes;  /* the size of those that do not look random */
    const char *cipher_format; /* the format of a leaf that may be ciphertext without looking random */
    bool encrypted_members;

    uint64_t explained; /* how much of the input was in a known compressed format */

    /* What could not be examined. */
    char *broken;           /* why a layer in a known format is damaged */
    char *unsupported;      /* why a layer could not be decoded, although it may be valid */
    const char *unsearched; /* describes a part of a protocol that could hide a piece of the original */
    bool has_cut_body;      /* an HTTP body ended in the middle of a compressed stream */
    bool has_split_body;    /* a later body may be the rest of that stream */
    bool exhausted;         /* `budget` or a limit on nesting was reached */

    /* Where the search is. */
    struct scratch *collected;  /* if set, it receives the decoded leaves, for the next round of the search */
    coverage collected_garbage; /* the parts of `collected` that may be the output of a wrong guess */
    bool in_garbage;            /* the input consists of such parts */
    unsigned member_depth;      /* how many archive members enclose the current layer */
    unsigned framing_depth;     /* how many chunked bodies and WebSocket streams enclose it */
    bool speculating;           /* the format was guessed, so the decoded bytes may be garbage */
    bool second_pass;           /* the bytes may already have been searched in another form */
};

/*
 * The format of the outermost layer. If neither `encoding` nor `archive` is set, the format is detected, and
 * the undecoded bytes are searched as well.
 */
struct format_hint {
    const struct encoding *encoding;
    const struct archive_format *archive;
    bool trusted; /* report the format as unsupported or encrypted even if it yields no bytes */
};

/* What the outermost layer came to. */
struct unwrap_result {
    uint64_t consumed; /* the bytes of input that it took, if it is compressed or an archive */
    uint64_t produced; /* the bytes that it decoded to */
    bool finished;     /* it was decoded to its proper end */
    bool untried;      /* its decoder gave up for a reason that says nothing against a guess (STEP_UNTRIED) */
    bool broken;       /* it is damaged; only unwrap_speculatively() sets this */
};

/* What a matcher has searched. */
struct searched_bytes {
    const char *format;     /* the layers around them */
    uint64_t shortest_weak; /* shorter weak needles are ignored */
    bool may_be_garbage;    /* they may be the output of a wrong guess */
};

/* Detects the format of the reader's bytes and unwraps them. */
struct unwrap_result unwrap(struct unwrapper *unwrapper, struct stored_reader *reader);
/*
 * Unwraps bytes that may not be in the format that `hint` gives. Matches with the original count, but the
 * summary of the input does not change. Releases `reader`.
 */
struct unwrap_result unwrap_speculatively(struct unwrapper *unwrapper, struct stored_reader reader,
                                          struct format_hint hint);
/* Speculatively unwraps the body of a protocol message, and notices a stream that is split over several. */
struct unwrap_result unwrap_body(struct unwrapper *unwrapper, const struct stored *body);

/* Returns what has been written to `scratch`. If writing failed, the reason goes to `unsupported`. */
struct stored unwrapper_read_scratch(struct unwrapper *unwrapper, struct scratch *scratch);
/* Adds the results of a finished matcher, and releases its `found`. */
void unwrapper_add_matches(struct unwrapper *unwrapper, struct matcher *matcher,
                           struct searched_bytes searched);
/*
 * Adds a member that has just been unwrapped to the listing. `whole_hits` is the value that the field of that
 * name had beforehand. A member that only decodes to a file of the original is also listed without its
 * extension, since `gzip -r` adds one.
 */
void unwrapper_list_member(struct unwrapper *unwrapper, struct listed_archive *container,
                           const struct archive_member *member, uint64_t size, uint64_t whole_hits);
void unwrapper_cleanup(struct unwrapper *unwrapper);

/* Returns the name of the format that begins with `head`, or else "text" or "data". */
const char *sniff_format(struct bytes head);
