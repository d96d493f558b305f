/* The write-ahead log of actions. Every function that takes a journal fails if another user can edit it. */
#pragma once

#include "agent/remedy/catalogue.h"
#include "agent/remedy/knobs.h"
#include "evidence/stream/event.h"
#include "signal/store/database.h"

/* Why an action is taken, and against whom. */
struct action_reason {
    const char *incident;         /* the id of the signal that opened it */
    const char *signal, *culprit; /* names */
    uint32_t pid;
};

/* Returns the path of the journal to use without --db, which the caller frees. */
char *journal_default_path(void);
/* The same, and creates the file and its directories if they are missing. */
char *journal_create_default(void);

/* Adds an action in the state "trying", and returns its id. */
int64_t journal_begin(struct database *journal, const struct action_spec *action,
                      const struct action_reason *reason);
/* Stores the adjustments durably, and then makes them. */
int journal_apply(struct database *journal, int64_t id, const adjustments *list);
/* Records that the action stays in place. */
int journal_keep(struct database *journal, int64_t id, enum agent_outcome outcome);
/* Puts back what the action changed, and appends what it did to `summary`. With AGENT_OUTCOME_NONE the action
 * keeps the outcome that it has. */
int journal_undo(struct database *journal, int64_t id, enum agent_outcome outcome, struct buf *summary);
/* Undoes the unverified actions and the pauses of agents that no longer run, and reports each to `warn`. */
int journal_recover(struct database *journal, void (*warn)(const char *message));
/* Appends the latest actions, and all that are still in place, one a line. */
int journal_list(struct database *journal, struct buf *out);

struct action_history {
    uint64_t tried, helped; /* this action, for a signal and a culprit of the same names */
    uint64_t recent;        /* actions of any kind since `rate_since` */
    bool in_cooldown;       /* another incident has acted on a culprit of that name since `cooldown_since` */
};

int journal_read_history(struct database *journal, const struct action_spec *action,
                         const struct action_reason *reason, int64_t rate_since, int64_t cooldown_since,
                         struct action_history *history);
