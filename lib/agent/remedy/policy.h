/* What the agent may do, and to whom. ks-policy(5) describes the file. */
#pragma once

#include "agent/remedy/catalogue.h"

struct selector {
    enum {
        BY_NAME,
        BY_CGROUP,
        BY_UNIT,
        BY_USER
    } by;
    char *pattern; /* for a user, the number */
};

typedef VEC(struct selector) selectors;

struct policy {
    uint64_t allowed, automatic; /* a bit for each action, in the catalogue's order */
    selectors targets, protect;
    int64_t confidence, cooldown, rate, rate_period, pause;
    char *scope; /* a cgroup's directory, or NULL */
};

/* Either may be NULL. Without a file every action is allowed. */
int policy_load(const char *path, const char *scope, struct policy *policy);
bool policy_automates(const struct policy *policy, const struct action *action);
void policy_cleanup(struct policy *policy);

/* guard.c. Each fails with the reason for a refusal. */
int guard_action(const struct policy *policy, const struct action *action);
/* Leaves only those that may be touched, and fails if none is left. It looks at the host, not at the stream.
 */
int guard_processes(const struct policy *policy, pids *targets);
/* Whether everyone in a cgroup may be touched. With `only` (else NULL), they must all be among those or be
 * their ancestors. */
int guard_cgroup(const struct policy *policy, const char *directory, const pids *only);

static inline uint64_t action_bit(const struct action *action)
{
    return UINT64_C(1) << (action - actions);
}
