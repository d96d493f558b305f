/* Which places a claim's globs cover, and what the evidence leaves open about that. */
#pragma once

#include "judge/claims/finding.h"

/* What a claim forbids. */
enum access {
    ACCESS_READ,
    ACCESS_CHANGE,
};

/* The event that shows such an access to the place, under any name of its file, or NULL. */
const struct event *path_node_access(const struct path_node *node, enum access access);
/* Whether the globs match the place, or a symbolic link to the file there. */
bool path_node_matches(const globs *set, const struct path_node *node, enum access access);

/* Whether what happened to another file may have been put down to this place's. */
bool path_node_maybe_misidentified(const struct path_node *node);
void conclude_misidentified(struct finding *finding, const struct path_node *node);

/* Each of these concludes UNKNOWN, and returns true, if a match may have been accessed after all. */

/* By a hard link that the evidence lacks. */
bool unknown_if_hard_linked(struct finding *finding, const globs *set, enum access access);
/* That, or in any other way under another name, such as through a link to a directory. */
bool unknown_if_other_name(struct finding *finding, const globs *set, enum access access);
/* typos.c: because a pattern matches nothing, and a likely correction matches something. `exclusions` looks
 * at those instead of the other patterns. */
bool unknown_if_typo(struct finding *finding, const struct claim *claim, enum access access, bool exclusions);
/* typos.c: because a pattern with wildcards matches a directory, and so not what is in it. Changes before
 * `since` do not count. */
bool unknown_if_too_shallow(struct finding *finding, const struct claim *claim, enum access access,
                            bool exclusions, int64_t since);

/* typos.c: adds to the reason of a PASS which patterns matched nothing, and returns whether any did. */
bool mention_unmatched(struct finding *finding, const struct claim *claim);
