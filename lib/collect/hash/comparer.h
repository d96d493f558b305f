/*
 * Compares each source that a plan names with its destination file, or with the run's network flows. Only the
 * outcome is reported, never the contents.
 */
#pragma once

#include "content/net/flows.h"
#include "evidence/hash_plan.h"

struct comparer;

/* Copies the sources as they are now. Borrows the plan. */
struct comparer *comparer_new(const struct hash_plan *plan);
/* Builds an index that comparer_report() is likely to need. Calling it is optional, and changes no result. */
void comparer_prepare(struct comparer *comparer);
/* Returns the tap that spools the flows' payloads to a scratch file, or NULL if no claim needs them. */
struct flow_tap *comparer_tap(struct comparer *comparer);
int comparer_report(struct comparer *comparer, bool with_flows, struct sink *sink);
void comparer_free(struct comparer *comparer);
