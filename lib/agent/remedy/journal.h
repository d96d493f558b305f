/* Every action, written down with its undoing before it is taken. These functions fail for a journal that
 * another user can edit. */
#pragma once

#include "agent/remedy/catalogue.h"
#include "signal/store/database.h"

/* What an action is taken for. */
struct occasion {
    const char *incident, *signal, *culprit;
    uint32_t pid;
};

/* The database to use when none is named. The caller frees it. With `making`, it is made. */
char *journal_usual_path(bool making);

/* Returns the action's number. It is in the state "trying" until it is settled or undone. */
int64_t journal_begin(struct database *journal, const struct action *action, const struct occasion *occasion);
/* Stores the adjustments durably, and then makes them. */
int journal_apply(struct database *journal, int64_t id, const adjustments *list);
/* Leaves the action in place. */
int journal_settle(struct database *journal, int64_t id, const char *outcome);
/* Puts back what it changed, and says what it did in `account`. `outcome` may be NULL, to keep the one it
 * has. */
int journal_undo(struct database *journal, int64_t id, const char *outcome, struct buf *account);
/* Undoes what an agent that is no more was trying, or had paused. */
int journal_recover(struct database *journal, void (*tell)(const char *message));
/* Appends the latest actions, and all that are still in place, one a line. */
int journal_list(struct database *journal, struct buf *out);

/* What the journal says about a signal, a culprit's name and an action. */
struct precedent {
    uint64_t tried, helped;
    uint64_t recent; /* actions of any kind since `rate_since` */
    bool cooling;    /* another incident has acted on that name since `cooldown_since` */
};

int journal_precedent(struct database *journal, const struct action *action, const struct occasion *occasion,
                      int64_t rate_since, int64_t cooldown_since, struct precedent *precedent);
