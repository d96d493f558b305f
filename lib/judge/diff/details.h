/* What a comparison needs of a run's events, and the model does not keep. */
#pragma once

#include "evidence/normalize/normalizer.h"
#include "evidence/pack/pack.h"
#include "judge/diff/output.h"
#include "judge/model/model.h"

/* Empty when zeroed. */
struct run_details {
    struct normalizer normalizer;
    struct run_output output;
    struct map inputs;       /* the first input event of each path */
    struct map fingerprints; /* the last fingerprint event of each path */
    const struct pack *pack; /* borrowed, and optional */
};

void run_details_observe(struct run_details *details, const struct event *event);
/* Call it after the last event, with the model of the same events. */
void run_details_finish(struct run_details *details, const struct model *model);
void run_details_cleanup(struct run_details *details);

/* The name of a path in a comparison: normalized, and relative if it is in the run's directory. To be freed.
 */
char *run_details_name(const struct run_details *details, const char *path);

/*
 * Whether the path is where some well-known tool keeps a cache, a log or statistics for itself. Their names
 * or their contents differ between honest runs in ways that the evidence cannot tell from data.
 */
bool is_bookkeeping(const struct run_details *details, const char *path);
