/* The agent's settings, and the command-line options for those that ks-agent and ks-ask have in common. */
#pragma once

#include "base/units.h"

struct agent_options {
    const char *database, *policy, *scope, *approve; /* as given to --db, --policy, --scope and --approve */
    const char *directory;                           /* where a bundle of each incident is kept, or NULL */
    int64_t window; /* for how long the harm is measured, before and after an action */
    bool recorded;  /* the input is a file, so nothing may be done about it */
    void (*warn)(const char *message);
};
