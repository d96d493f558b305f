/* A look at the live host, through ks-watch. */
#pragma once

#include "agent/incident/agent.h"

/* Gives the agent telemetry and signals for `duration` and, if it is `patient`, until its incidents are
 * closed. */
int look_at_host(struct agent *agent, int64_t duration, bool patient);
/* The same from a recording. With `signalled` it has signals of its own. */
int look_at_recording(struct agent *agent, const char *path, bool signalled);
