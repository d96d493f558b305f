/* The names of files, as the events reveal them. For the model itself; its users need only files.h. */
#pragma once

#include "judge/model/files.h"

struct path_node *path_node_at(struct files *files, const char *path);
/* Binds a file that we have not seen arrive at this name, so it must have been there. */
void path_node_discover(struct files *files, struct path_node *place, struct file_node *file);
void path_node_bind(struct path_node *place, struct file_node *file);
void path_node_unbind(struct path_node *place);
void path_node_note_existence(struct path_node *place);
void path_node_note_absence(struct path_node *place);
void path_node_mark_changed(struct path_node *place, const struct event *event);
/* When the change was complete. */
int64_t change_time(const struct event *event);
bool path_node_in_new_directory(const struct path_node *place);
void files_note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                      const char *target);
