/* The names of files, as the events reveal them. For the model itself; its users need only files.h. */
#pragma once

#include "judge/model/files.h"

struct place *place_at(struct files *files, const char *path);
/* Binds a file that we have not seen arrive at this name, so it must have been there. */
void place_discover(struct files *files, struct place *place, struct file *file);
void place_bind(struct place *place, struct file *file);
void place_unbind(struct place *place);
void place_note_existence(struct place *place);
void place_note_absence(struct place *place);
void place_mark_changed(struct place *place, const struct event *event);
/* When the change was complete. */
int64_t change_time(const struct event *event);
bool place_in_new_directory(const struct place *place);
void files_note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                      const char *target);
