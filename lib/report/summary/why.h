/* The lineage of one file as text: what it was made from, and what it went into. */
#pragma once

#include "judge/model/model.h"

/* The model must have kept the lineage of every file. `path` starts at the run's directory. */
int report_why(struct buf *out, const struct model *model, const char *path);
