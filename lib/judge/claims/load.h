/* Gathers claims from files, the command line and bundles. */
#pragma once

#include "judge/claims/claim.h"

struct claim_options {
    strings files, lines, defines;
    bool declarations_suffice; /* it is no error that lines such as `trusts` are the only ones */
};

struct claim_set {
    claims list;
    struct claim_text text; /* as a bundle keeps them */
};

static inline bool claims_given(const struct claim_options *options)
{
    return options->files.count || options->lines.count;
}

/* Adds the options' claims or, if they give none, those in `bundled`, which may be NULL. It is not an error
 * if there are no claims at all.
 */
int claims_load(const struct claim_options *options, const struct claim_text *bundled, struct claim_set *set);
int claims_append(struct claim_set *set, const char *text, const char *origin);

/* The extent of a set at some time, to which claims_rewind() takes it back. */
struct claims_mark {
    size_t count, size;
};

struct claims_mark claims_mark(const struct claim_set *set);
void claims_rewind(struct claim_set *set, struct claims_mark mark);
void claim_set_cleanup(struct claim_set *set);
