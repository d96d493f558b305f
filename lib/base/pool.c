/*
 * A thread pool that delivers results in order.
 *
 * Jobs wait in a ring buffer. Three counters only grow, and delivered <= started <= added always holds.
 * Worker threads are created as a backlog appears. The caller's thread delivers the results, and also runs
 * jobs whenever it would otherwise have to wait.
 */
#include "base/pool.h"

#include <pthread.h>

#include "base/host.h"
#include "base/thread.h"

#define QUEUE_SIZE 4096
#define THREAD_LIMIT 64

struct pool {
    struct pool_work work;
    pthread_mutex_t lock;
    pthread_cond_t has_work, job_done;
    struct {
        void *job;
        bool done;
    } queue[QUEUE_SIZE];
    size_t delivered, started, added;
    size_t thread_count, thread_limit;
    pthread_t threads[THREAD_LIMIT];
    bool closing;
};

/* Runs the oldest job that has not started. The caller holds the lock, which is dropped meanwhile. */
static void run_next(struct pool *pool)
{
    size_t slot = pool->started++ % QUEUE_SIZE;
    pthread_mutex_unlock(&pool->lock);
    pool->work.run(pool->queue[slot].job);
    pthread_mutex_lock(&pool->lock);
    pool->queue[slot].done = true;
    pthread_cond_signal(&pool->job_done);
}

static void *worker_main(void *context)
{
    struct pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (pool->started < pool->added)
            run_next(pool);
        else
            pthread_cond_wait(&pool->has_work, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Delivers finished jobs, and runs or waits for others until at most `allowed` are undelivered. */
static int deliver_down_to(struct pool *pool, size_t allowed)
{
    int result = 0;
    pthread_mutex_lock(&pool->lock);
    while (result == 0 && pool->delivered < pool->added) {
        size_t slot = pool->delivered % QUEUE_SIZE;
        if (pool->queue[slot].done) {
            pool->delivered++;
            pthread_mutex_unlock(&pool->lock);
            result = pool->work.deliver(pool->work.context, pool->queue[slot].job);
            pool->work.release(pool->queue[slot].job);
            pthread_mutex_lock(&pool->lock);
        } else if (pool->added - pool->delivered <= allowed) {
            break;
        } else if (pool->started < pool->added) {
            run_next(pool);
        } else {
            pthread_cond_wait(&pool->job_done, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return result;
}

struct pool *pool_new(const struct pool_work *work)
{
    struct pool *pool = NEW(struct pool);
    pool->work = *work;
    pool->thread_limit = (size_t)MIN(host_cpu_count() - 1, THREAD_LIMIT); /* the caller works too */

    /* The lock is held only for moments, so spinning for it is far cheaper than sleeping. */
    pthread_mutexattr_t spinning;
    pthread_mutexattr_init(&spinning);
    pthread_mutexattr_settype(&spinning, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(&pool->lock, &spinning);
    pthread_mutexattr_destroy(&spinning);

    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->job_done, NULL);
    return pool;
}

int pool_add(struct pool *pool, void *job)
{
    if (deliver_down_to(pool, MIN(pool->work.backlog ?: QUEUE_SIZE, QUEUE_SIZE) - 1) < 0) {
        pool->work.release(job);
        return -1;
    }

    pthread_mutex_lock(&pool->lock);
    size_t slot = pool->added++ % QUEUE_SIZE;
    pool->queue[slot].job = job;
    pool->queue[slot].done = false;

    bool needs_thread = pool->added - pool->started > 1 && pool->thread_count < pool->thread_limit;
    if (needs_thread && thread_start(&pool->threads[pool->thread_count], worker_main, pool) == 0)
        pool->thread_count++;
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    return 0;
}

int pool_flush(struct pool *pool)
{
    return deliver_down_to(pool, 0);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;

    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);

    for (; pool->delivered < pool->added; pool->delivered++)
        pool->work.release(pool->queue[pool->delivered % QUEUE_SIZE].job);
    free(pool);
}
