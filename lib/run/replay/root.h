/* The root directory of a replay: a tmpfs with the pack's files, a /proc of its own and a few devices. */
#pragma once

#include "run/replay/plan.h"

/* Whether a path is one of the replay's own, whatever the pack has there. */
bool root_provides(const char *path);
/* Builds the root and switches to it. The caller has new user, mount and pid namespaces. */
int root_enter(const struct replay_plan *plan);
