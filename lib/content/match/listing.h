/* The members of the archives that were unpacked, and whether they add up to the original as a tree. */
#pragma once

#include "content/decode/archives.h"
#include "content/match/original.h"

struct container;
struct listed;

/* Empty when zeroed. */
struct listing {
    struct map spellings; /* from a composed name in the original to its spelling there, where they differ */
    bool has_spellings;
    struct map names; /* to the latest member of each name */
    VEC(struct listed *) members;
    VEC(struct container *) containers;
};

/* Begins an archive, or a directory that stands for one. */
struct container *listing_begin(struct listing *listing);
/* `content` is the first of the original's files that the member equals, or NULL. */
void listing_add(struct listing *listing, const struct original *original, struct container *container,
                 const struct archive_member *member, const struct original_file *content);
void listing_cleanup(struct listing *listing);

/* With neither text set, the members hold the original. */
struct tree_comparison {
    char *difference; /* it names the first member that is wrong or missing */
    char *doubt;
    uint64_t names; /* how many are right */
};

struct tree_comparison listing_compare(const struct listing *listing, struct original *original);
void tree_comparison_cleanup(struct tree_comparison *comparison);
