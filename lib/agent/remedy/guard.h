/* Checks actions and processes against a policy. Each function fails with the reason for its refusal. */
#pragma once

#include "agent/remedy/policy.h"

int guard_action(const struct policy *policy, const struct action_spec *action);
/* Removes from `targets` those that may not be touched, and fails if none is left. */
int guard_processes(const struct policy *policy, pids *targets);
/* Fails unless every member of a cgroup may be touched. If `targets` is not NULL, each member must also be
 * one of them, or an ancestor or a child of one. */
int guard_cgroup(const struct policy *policy, const char *directory, const pids *targets);
