/* The fingerprint events of a run's inputs and of what it wrote, by which ks-diff compares it with another
 * run. */
#pragma once

#include "evidence/stream/event.h"

struct fingerprints;

struct fingerprints *fingerprints_new(void);
void fingerprints_observe(struct fingerprints *fingerprints, const struct event *event);
/* Call it once, after the run. It reads the files with the caller's rights. */
int fingerprints_report(struct fingerprints *fingerprints, struct sink *sink);
void fingerprints_free(struct fingerprints *fingerprints);
