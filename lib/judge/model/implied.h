/* Makes the paths that a transit implies visible to the model's readers. They need only files.h. */
#pragma once

#include "judge/model/files.h"

/* Ends every transit, and gives the implied paths their stand-ins. */
void implied_settle(struct files *files);
/* The same, after making nodes for all the stops that the globs may tell from the others. */
void implied_expand_for(struct files *files, const globs *set);
