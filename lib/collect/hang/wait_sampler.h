/* Samples what each process of the run is waiting for, and reports each stretch of that as a `wait` event. */
#pragma once

#include "base/rights.h"
#include "collect/hang/job.h"
#include "sys/processes.h"

struct wait_sampler;

/* Memory is read with `rights`. */
struct wait_sampler *wait_sampler_new(enum rights rights);
/* When the next sample should be taken, by host_now(). */
int64_t wait_sampler_due_at(const struct wait_sampler *sampler);
/* Starts a job that takes one sample of these processes. The sampler is its context. */
struct job *wait_sampler_start(struct wait_sampler *sampler, const pids *members);
/* Reports the waits that have not ended. */
void wait_sampler_flush(struct wait_sampler *sampler, struct sink *sink);
void wait_sampler_free(struct wait_sampler *sampler);
