/* The two sides of a claim such as `identical SRC DST`: SRC as it was before the run, and DST after it. */
#pragma once

#include "judge/claims/finding.h"

struct side {
    char *path;                   /* as the claim names it, made absolute */
    const struct path_node *root; /* what that resolves to, or NULL if no scan found it */
    const char *link_target;      /* what `path` holds if it is a symbolic link, or "" */
    enum run_phase phase;         /* RUN_PHASE_BEFORE or RUN_PHASE_AFTER */
};

struct side side_of(const struct finding *finding, const char *path, enum run_phase phase);
void side_cleanup(struct side *side);

/* Returns the `file` or `entry` event that shows what was at `node` in the side's phase, or NULL if that is
 * not known. It may add to the finding's `needs_complete`. `node` may be NULL. */
const struct event *side_scanned(struct finding *finding, const struct side *side,
                                 const struct path_node *node);
/* The same, for a walk over many paths: the event is built in `storage`, and not kept with the finding. */
const struct event *side_scanned_in(struct finding *finding, const struct side *side,
                                    const struct path_node *node, struct event *storage);
/* Concludes UNKNOWN because the side has no digest of `path`. It clears `needs_complete`, so that a gap does
 * not replace this reason. */
void conclude_unhashed(struct finding *finding, const struct side *side, const char *path);
