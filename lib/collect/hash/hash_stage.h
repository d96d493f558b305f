/*
 * The pipeline stage that adds file hashes to the evidence of a run. It covers the files that the plan names,
 * and those that the run changed.
 */
#pragma once

#include "content/net/flows.h"
#include "evidence/hash_plan.h"

struct hash_stage;

/* Borrows the plan. Its own events go to `next`, and with `pass_on` so do the run's. */
struct hash_stage *hash_stage_new(const struct hash_plan *plan, struct sink *next, bool pass_on);
/* Makes it add fingerprint events after the run, which only a comparison with another run needs. */
void hash_stage_add_fingerprints(struct hash_stage *stage);
/* The run's events pass through this. */
struct sink *hash_stage_sink(struct hash_stage *stage);
/* Call once for each of WHEN_BEFORE, WHEN_AFTER and WHEN_CHECKED, in that order. */
int hash_stage_scan(struct hash_stage *stage, enum when when);
/* After WHEN_BEFORE: for a capture that gives us the payloads directly, not in events. May be NULL. */
struct flow_tap *hash_stage_take_tap(struct hash_stage *stage);
/* Forgets which files have been hashed since the run, because they may have changed again. */
void hash_stage_forget(struct hash_stage *stage);
/* The host on which the events were recorded, if that is not this one: then their files are left alone. */
const char *hash_stage_other_host(const struct hash_stage *stage);
void hash_stage_free(struct hash_stage *stage);
DEFINE_CLEANUP(hash_stage)

/* Hashes the files that the patterns match, as a plain listing. A path that does not exist is an error. */
int hash_files(const strings *patterns, enum detail detail, struct sink *sink);
