/* How a path gains and loses its file. Users of the model need only files.h. */
#pragma once

#include "judge/model/files.h"

/* Marks a path as the kernel resolved it. This is better evidence than an earlier mark as requested. */
void path_node_mark_resolved(struct files *files, struct path_node *node, const struct event *event);
void path_node_remove_name(struct files *files, struct path_node *node, const struct event *event);
/* Binds `file` to the path that a rename or a link has given it. */
void path_node_add_name(struct files *files, struct path_node *node, struct file_node *file,
                        const struct event *event);

/* A rename takes the file away from the path, or brings one to it. Use the last if it renames a directory
 * above the path. */
void path_node_depart(struct files *files, struct path_node *node, const struct event *rename);
void path_node_arrive(struct files *files, struct path_node *node, struct file_node *file, int64_t named_at,
                      const struct event *rename);
void path_node_arrive_below(struct files *files, struct path_node *node, struct file_node *file,
                            int64_t named_at, const struct event *rename);

/* Another directory is about to take a path above `node`, or the path `top`, so what was known there is void.
 */
void path_node_forget(struct files *files, struct path_node *node, const struct event *rename);
void path_node_forget_below(struct files *files, struct path_node *top, const struct event *rename);

void file_forget_inode(struct files *files, struct file_node *file);
/* Call this before `successor` takes the path `node` by creation, link or rename. */
void path_node_retract_lstat(struct files *files, struct path_node *node, const struct file_node *successor);
