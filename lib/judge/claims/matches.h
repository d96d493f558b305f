/* Which paths a claim's globs cover, and how a covered file may have been reached under another name. */
#pragma once

#include "judge/claims/paths.h"

/* What a claim forbids. */
enum access {
    ACCESS_READ,
    ACCESS_CHANGE,
};

/* Returns the event that shows such an access to the path, under any name of its file, or NULL. */
const struct event *path_node_access(const struct path_node *node, enum access access);
/* As path_node_access(), but a read that a lean recording may have left out counts too. */
const struct event *path_node_possible_access(const struct path_node *node, enum access access);
/* Returns "changed", "read" or "possibly read", for a path that has such an access. */
const char *path_node_describe_access(const struct path_node *node, enum access access);
/* Whether the globs match the path, or a symbolic link to the file there. */
bool path_node_matches(const globs *set, const struct path_node *node, enum access access);

/* Whether what happened to another file may have been put down to the file at this path. */
bool path_node_maybe_misidentified(const struct path_node *node);
void conclude_misidentified(struct finding *finding, const struct path_node *node);

/* Applies if a match may have been accessed through a hard link that the evidence does not name. */
bool unknown_if_hard_linked(struct finding *finding, const globs *set, enum access access);
/* Applies in that case too, and if a match may have been accessed through a symbolic link to a directory, or
 * may have been confused with another file. */
bool unknown_if_other_name(struct finding *finding, const globs *set, enum access access);
/* Applies if an accessed path might have been a match before ks-redact took a part of it out. */
bool unknown_if_redacted(struct finding *finding, const globs *set, enum access access);
