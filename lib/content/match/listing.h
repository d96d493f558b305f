/* The members of the archives that were unpacked, and whether they add up to the original as a tree. */
#pragma once

#include "content/decode/archives.h"
#include "content/match/original.h"

struct listed_archive;
struct listed_member;

/* Empty when zeroed. */
struct listing {
    struct map
        decomposed_names; /* from the NFC form of a name to the original's own form, where they differ */
    bool has_decomposed_names;
    struct map names; /* from a name to the latest member that has it */
    VEC(struct listed_member *) members;
    VEC(struct listed_archive *) containers;
};

/* Begins an archive, or a directory that stands for one. */
struct listed_archive *listing_begin(struct listing *listing);
/* `content` is the first of the original's files that the member equals, or NULL. */
void listing_add(struct listing *listing, const struct original *original, struct listed_archive *container,
                 const struct archive_member *member, const struct original_file *content);
void listing_cleanup(struct listing *listing);

/* If neither `difference` nor `doubt` is set, the members hold the whole original. */
struct tree_comparison {
    char *difference; /* it names the first member that is wrong or missing */
    char *doubt;      /* why we cannot tell */
    uint64_t names;   /* how many names of the original have an equal member */
};

struct tree_comparison listing_compare(const struct listing *listing, struct original *original);
void tree_comparison_cleanup(struct tree_comparison *comparison);
