/* Runs jobs on all cores and hands back their results in the order in which they were added. */
#pragma once

#include "base/alloc.h"

struct pool_work {
    void (*run)(void *job);                   /* on any thread */
    int (*deliver)(void *context, void *job); /* on the caller's thread, in order */
    void (*release)(void *job);               /* frees a job, whether or not it was delivered */
    void *context;
    size_t backlog; /* the most jobs that are undelivered at one time, or 0 for thousands */
};

struct pool;

struct pool *pool_new(const struct pool_work *work);
/* Takes ownership of `job`. It may deliver earlier jobs first, and fails if deliver() fails for one. */
int pool_add(struct pool *pool, void *job);
/* Delivers every job that has been added. */
int pool_flush(struct pool *pool);
void pool_free(struct pool *pool);
