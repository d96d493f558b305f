/* Compares each SRC of a plan with its DST and with the run's flows, and reports only the outcome. */
#pragma once

#include "content/net/flows.h"
#include "evidence/hash_plan.h"

struct comparer;

/* Sets the sources aside as they are now. Borrows the plan. */
struct comparer *comparer_new(const struct hash_plan *plan);
/* What takes the flows' payloads, into scratch space; NULL if no claim needs them. */
struct flow_tap *comparer_tap(struct comparer *comparer);
int comparer_report(struct comparer *comparer, bool with_flows, struct sink *sink);
void comparer_free(struct comparer *comparer);
