/* How events that change a file or a name enter the file model. Users of the model need only files.h. */
#pragma once

#include "evidence/stream/change.h"
#include "judge/model/files.h"

/* `change` is event_change(event), and has a path. */
void files_apply_change(struct files *files, const struct event *event, struct change change);
