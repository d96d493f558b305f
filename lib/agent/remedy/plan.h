/* Turns an action of the catalogue into the exact changes that it would make on this host now. */
#pragma once

#include "agent/remedy/catalogue.h"
#include "agent/remedy/knobs.h"

struct plan {
    adjustments adjustments;
    char *cgroup;      /* the directory of a cgroup whose members are all affected, or NULL */
    char *description; /* a phrase that the targets' names complete, such as "set nice 19 on" */
};

/* Reads the host and changes nothing. It fails with the reason why the action does not apply. */
int plan_action(const struct action_spec *action, const struct plan_input *input, struct plan *plan);
void plan_cleanup(struct plan *plan);
