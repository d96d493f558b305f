/* What each event that changes a file or a name does to the model of files. */
#pragma once

#include "evidence/stream/change.h"
#include "judge/model/files.h"

void files_apply_change(struct files *files, const struct event *event, struct change change);
