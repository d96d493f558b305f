/* Runs jobs on all cores and hands back their results in the order in which they were added. */
#pragma once

#include "base/alloc.h"

struct pool_work {
    void (*run)(void *job);                   /* on any thread */
    int (*deliver)(void *context, void *job); /* on the caller's thread, in order */
    void (*release)(void *job);
    void *context;
};

struct pool;

struct pool *pool_new(const struct pool_work *work);
/* Takes over the job. It may deliver earlier ones, and returns the first failure of that. */
int pool_add(struct pool *pool, void *job);
/* Delivers every job that has been added. */
int pool_flush(struct pool *pool);
void pool_free(struct pool *pool);
