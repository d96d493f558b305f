/* The events that the nodes of the file model point to. Users of the model need only files.h. */
#pragma once

#include "judge/model/files.h"

/* Stores `event` in `*slot`, in place of what was there. It must be `files->observed`, or in another slot. */
void files_hold(struct files *files, const struct event **slot, const struct event *event);
/* Empties a slot that files_hold() may have filled. */
void files_release(const struct event **slot);
