/* What each event that changes a file or a name does to the model of files. */
#pragma once

#include "judge/model/files.h"
#include "evidence/stream/change.h"

void files_apply_change(struct files *files, const struct event *event, struct change change);
