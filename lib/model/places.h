/* Which file is at which name, as the events reveal it. For the model itself; its users need only files.h. */
#pragma once

#include "model/files.h"

struct identity {
    uint64_t device, inode;
};

struct place *place_at(struct files *files, const char *path);
struct file *file_new(struct files *files);
/* The file that an event at `place` is about. `removed` says that it has lost that name. */
struct file *file_at(struct files *files, struct place *place, struct identity id, bool by_kernel,
                     bool removed);
struct file *file_existing_at(struct files *files, struct place *place);
void file_identify(struct files *files, struct file *file, struct identity id, bool by_kernel);

void place_bind(struct place *place, struct file *file);
void place_unbind(struct place *place);
void place_note_existence(struct place *place);
void place_note_absence(struct place *place);
void place_mark_changed(struct place *place, const struct event *event);
bool place_in_new_directory(const struct place *place);
void files_note_alias(struct files *files, enum phase phase, const char *path, const char *resolved,
                      const char *target);
