/*
 * Work on a thread that can be given up on. Looking at a hung process can hang too, for instance on its
 * mmap_lock or on a dead mount, and that must not cost the recording.
 *
 * So a job touches nothing but its own context. Whoever starts it owns that context again once job_end() has
 * returned true. Otherwise the job's thread frees it, if it ever returns.
 */
#pragma once

#include "evidence/stream/event.h"

struct job;

struct job_plan {
    /* Gives its events to job_sink(). */
    void (*run)(struct job *job, void *context);
    void (*release)(void *context);
    void *context;
};

/* If no thread can be made, the job is done at once, without having run. */
struct job *job_start(struct job_plan plan);

/* For the job's own thread. */
struct sink *job_sink(struct job *job);
/* Makes job_is_paused() true, and waits until job_end() is called. */
void job_pause(struct job *job);

/* For the thread that started it. */
bool job_is_paused(struct job *job);
bool job_is_done(struct job *job);
/* Passes on the events that the job has made so far, stamped with the present time. */
void job_forward(struct job *job, struct sink *sink);
/* Waits up to `timeout` for the job, forwards its events and frees it. Returns whether it was done. */
bool job_end(struct job *job, struct sink *sink, int64_t timeout);
