/* The `trusts` lines of a claims file: daemons whose own activity is out of scope. trust.c has the method. */
#pragma once

#include "judge/claims/claim.h"
#include "judge/model/model.h"

struct trust;

/* Borrows the claims. Returns NULL if they have no `trusts` line. */
struct trust *trust_new(const claims *list);
/* Call this for each event, after `whole`, the model of the whole run, has observed it. */
void trust_observe(struct trust *trust, const struct model *whole, const struct event *event);
/* Excuses the blind spots of trusted daemons so far. */
void trust_excuse(const struct trust *trust, struct model *whole);
/* Does that, and completes the model without them. Call it after the last event. */
void trust_finish(struct trust *trust, struct model *whole);
/* The run without what the trusted daemons were seen to do, or NULL if there is no such model. */
const struct model *trust_model_without_daemons(const struct trust *trust);
/* The `trusts` lines that this model rests on, as text for a reason. */
const char *trust_lines_used(const struct trust *trust);
void trust_free(struct trust *trust);
