/*
 * The `trusts` lines of a claims file: daemons whose own doings are out of scope.
 *
 * A daemon outside the recording, and a survivor after it, is a blind spot that names it, and trust excuses
 * that blind spot. A daemon that the command started is recorded as well. Whether a process is a daemon shows
 * only at the end, so a second model is kept without the doings of the trusted processes. If one of them
 * turns out to be no daemon, what was left out for it is a blind spot of that model.
 */
#pragma once

#include "judge/claims/claim.h"
#include "judge/model/model.h"

struct trust;

/* Borrows the claims. NULL if they trust nothing. */
struct trust *trust_new(const claims *list);
/* Takes each event after `whole` has. */
void trust_observe(struct trust *trust, const struct model *whole, const struct event *event);
/* Excuses the blind spots of trusted daemons. Call it after the last event. */
void trust_finish(struct trust *trust, struct model *whole);
/* The run without what the trusted daemons were seen to do, or NULL if there is no such model. */
const struct model *trust_narrowed(const struct trust *trust);
/* The lines that the narrowed model rests on, for a reason. */
const char *trust_narrowed_by(const struct trust *trust);
void trust_free(struct trust *trust);
