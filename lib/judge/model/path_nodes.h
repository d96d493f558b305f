/*
 * The operations on path nodes that the parts of the file model share. Users of the model need only files.h.
 */
#pragma once

#include "judge/model/files.h"

/* The node's `extra`, for changing it. */
struct path_extra *path_node_make_extra(struct path_node *node);

/* Makes the path lead to `file`, in place of whatever it led to. */
void path_node_bind(struct path_node *node, struct file_node *file);
void path_node_unbind(struct path_node *node);

/* Sets `ever_existed` here and on the directories above. */
void path_node_note_existence(struct path_node *node);
/* Records that nothing is at the path, unless the model already knows whether something is. */
void path_node_note_absence(struct path_node *node);
/* Sets `change` or `possible_change`, whichever the event is. */
void path_node_mark_changed(struct files *files, struct path_node *node, const struct event *event);
/* Whether the run created the directory that holds the path, so that the model knows all of its entries. */
bool path_node_in_new_directory(const struct path_node *node);

/* When the change was complete. */
int64_t change_end_time(const struct event *event);
