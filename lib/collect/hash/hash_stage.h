/* Adds what files held to the evidence of a run: those that a plan names, and those that the run changed. */
#pragma once

#include "evidence/hash_plan.h"
#include "content/net/flows.h"

struct examiner;

/* Borrows the plan. Its own events go to `next`, and with `pass_on` so do the run's. */
struct examiner *examiner_new(const struct hash_plan *plan, struct sink *next, bool pass_on);
/* The run's events pass through this. */
struct sink *examiner_sink(struct examiner *examiner);
/* Call once for each of WHEN_BEFORE, WHEN_AFTER and WHEN_CHECKED, in that order. */
int examiner_look(struct examiner *examiner, enum when when);
/* After WHEN_BEFORE: for a capture that gives us the payloads directly, not in events. May be NULL. */
struct flow_tap *examiner_take_tap(struct examiner *examiner);
/* Says that files may have changed since the last look, so that none is skipped as already hashed. */
void examiner_forget(struct examiner *examiner);
/* The host on which the events were recorded, if that is not this one: then their files are left alone. */
const char *examiner_foreign_host(const struct examiner *examiner);
void examiner_free(struct examiner *examiner);
DEFINE_CLEANUP(examiner)

/* Hashes the files that the patterns match, as a plain listing. A path that does not exist is an error. */
int examine_files(const strings *patterns, enum detail detail, struct sink *sink);
