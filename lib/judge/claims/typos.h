/* Keeps a mistyped glob from making a prohibition pass. */
#pragma once

#include "judge/claims/matches.h"

/* Which of a claim's globs to check: those whose mistake would let a forbidden access pass. */
enum glob_role {
    GLOBS_INCLUDING, /* the plain ones, for a claim that lists what is forbidden */
    GLOBS_EXCLUDING, /* those with a leading !, for a claim that lists what is allowed */
};

#define SINCE_START 0

/* Applies if a glob matches nothing, and a likely correction of it matches something. */
bool unknown_if_typo(struct finding *finding, const struct claim *claim, enum access access,
                     enum glob_role role);
/* Applies if a glob with wildcards matches a directory, but not a file in it that was accessed. Files that
 * were last changed before the time `since` do not count. */
bool unknown_if_too_shallow(struct finding *finding, const struct claim *claim, enum access access,
                            enum glob_role role, int64_t since);

/* Adds to the reason of a PASS which globs matched nothing, and returns whether there were any. */
bool mention_unmatched(struct finding *finding, const struct claim *claim);
