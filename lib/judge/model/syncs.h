/* How sync events enter the file model. Users of the model need only files.h. */
#pragma once

#include "judge/model/files.h"

void files_note_volume(struct files *files, const struct event *event);
/* `file` is the one file that the sync is of, or NULL. */
void files_note_sync(struct files *files, const struct event *event, struct file_node *file);
