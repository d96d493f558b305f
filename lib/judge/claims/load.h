/* Gathers claims from files, the command line and bundles. */
#pragma once

#include "judge/claims/claim.h"

struct claim_options {
    strings files, lines, defines;
};

/* clang-format off */
#define CLAIM_OPTIONS(claims) \
    {"claims", 0, OPTION_LIST, &(claims).files, "FILE", "read claims from FILE; repeatable"}, \
    {"claim", 0, OPTION_LIST, &(claims).lines, "TEXT", "one claim; repeatable"}, \
    {"define", 'D', OPTION_LIST, &(claims).defines, "NAME=VALUE", "set $NAME in claims; repeatable"}
/* clang-format on */

struct claim_set {
    claims list;
    struct claim_text text; /* as a bundle keeps them */
};

static inline bool claims_given(const struct claim_options *options)
{
    return options->files.count || options->lines.count;
}

/* The options' claims or, if they give none, those in `bundled` (which may be NULL). None at all is no error.
 */
int claims_load(const struct claim_options *options, const struct claim_text *bundled, struct claim_set *set);
int claims_append(struct claim_set *set, const char *text, const char *origin);
void claim_set_cleanup(struct claim_set *set);
