/* What the agent may do, and to whom. ks-policy(5) describes the file, and guard.h enforces it. */
#pragma once

#include "agent/remedy/catalogue.h"

enum selector_kind {
    SELECT_BY_NAME,
    SELECT_BY_CGROUP,
    SELECT_BY_UNIT,
    SELECT_BY_USER
};

/* One pattern of a "target" or "protect" line. */
struct selector {
    enum selector_kind kind;
    char *pattern; /* a glob or, for a user, the uid in decimal */
};

typedef VEC(struct selector) selectors;

struct policy {
    uint64_t allowed, automatic; /* an action_bit() for each action */
    selectors targets, protect;
    int64_t confidence;        /* the least for which an action is taken, in percent */
    int64_t cooldown;          /* between two incidents that act on a culprit of the same name */
    int64_t rate, rate_period; /* at most `rate` actions are taken in any `rate_period` */
    int64_t pause;             /* how long a paused process stays stopped */
    char *scope;               /* the directory of the cgroup from --scope, or NULL */
};

/* `path` and `scope` may each be NULL. Without a file, every action is allowed. */
int policy_load(const char *path, const char *scope, struct policy *policy);
/* Whether --approve auto may take the action without asking. */
bool policy_automates(const struct policy *policy, const struct action_spec *action);
void policy_cleanup(struct policy *policy);

static inline uint64_t action_bit(const struct action_spec *action)
{
    return UINT64_C(1) << action_id_of(action);
}
