/* Feeds an agent with telemetry and signals for ks-ask. Each function ends the agent's stream when it is
 * done. */
#pragma once

#include "agent/incident/agent.h"

enum feed_flag {
    FEED_FINISH_INCIDENTS = 1 << 0, /* go on after the duration, until the agent has no open incident */
    FEED_HAS_SIGNALS = 1 << 1,      /* the stream has signals of its own, so none are computed */
};

/* Runs ks-watch for `duration`. */
int feed_from_live_host(struct agent *agent, int64_t duration, unsigned flags);
/* Reads the whole of a bundle or stream. */
int feed_from_recording(struct agent *agent, const char *path, unsigned flags);
