/* What all claims about files share: resolving their globs, and saying what happened at a path. */
#pragma once

#include "judge/claims/finding.h"

/* Adds the claim's globs to `set`. Each is also added as it resolves through the symbolic links that are
 * known in the phases from `first` to `last`. */
void finding_globs(const struct finding *finding, const struct claim *claim, enum run_phase first,
                   enum run_phase last, globs *set);
/* The same for a single pattern, in all phases. */
void finding_glob(const struct finding *finding, const char *pattern, globs *set);

/* Returns, in the order of path_node_each(), some paths that include all for which path_node_matches() holds.
 * This is for claims that look at each of their globs by itself. */
path_nodes finding_paths_near(const struct finding *finding, const globs *set);
/* As path_node_scanned(), but the event lasts as long as the finding. */
const struct event *finding_scanned(struct finding *finding, const struct path_node *node,
                                    enum run_phase phase);

/* Applies if a glob has no match and no parent directory that ever existed, which is most likely a typo. */
bool unknown_if_never_existed(struct finding *finding, const struct claim *claim);

/* Concludes UNKNOWN because `event` may or may not have changed the path. */
void conclude_possible_change(struct finding *finding, const struct path_node *node,
                              const struct event *event);
/* Adds to the reason what the kernel saw written to the path and, if that is nothing and the claim fails,
 * where the run did write. `node` may be NULL. */
void explain_writes(struct finding *finding, const struct path_node *node);
/* Whether the run wrote the file that is at the path in the end. `node` may be NULL. */
bool path_node_was_written(const struct path_node *node);
