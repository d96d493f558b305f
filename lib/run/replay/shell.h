/* ks-replay --shell. */
#pragma once

#include "run/replay/plan.h"

/* Makes a shell the plan's command, and adds it and a few other tools of this machine to the root. */
int shell_plan(struct replay_plan *plan);
