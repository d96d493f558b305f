/* Judges the prohibitions while the command runs, and kills it when one fails. */
#pragma once

#include "collect/record/ebpf/recorder.h"
#include "judge/claims/claim.h"

struct enforcer;

/* Borrows the claims. The evidence from before the run goes through enforcer_sink(), and on to `next`. */
struct enforcer *enforcer_new(const claims *list, struct anchor anchor, struct sink *next);
struct sink *enforcer_sink(struct enforcer *enforcer);
/* Returns the files that must not be read. Call it once that evidence is in. The enforcer owns the result. */
const forbidden_files *enforcer_forbidden(struct enforcer *enforcer);
/* The enforcer must be started as the first collector, so that it sees every event of the others. */
struct collector_plan enforcer_plan(struct enforcer *enforcer);
void enforcer_free(struct enforcer *enforcer);
DEFINE_CLEANUP(enforcer)
