/*
 * The thread runs under SCHED_IDLE, so any other that wakes takes the CPU from it at once, and on a busy host
 * it may not run at all. The owner must therefore never wait for it without first raising its priority. That
 * rules out a condition variable, since glibc's pthread_cond_signal() can wait for an earlier waiter to run.
 */
#include "collect/session/idle_worker.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

/* How long the thread lets work gather once it has caught up. */
#define PAUSE_MICROSECONDS 500

struct idle_worker {
    bool (*step)(void *context);
    void *context;

    pthread_t thread;
    pthread_mutex_t turn;
    sem_t wakeups;
    atomic_bool lent, stopping;
};

/* The thread keeps the nice value that it inherited from its owner, which counts again under SCHED_OTHER. */
static void set_policy(struct idle_worker *worker, int policy)
{
    pthread_setschedparam(worker->thread, policy, &(struct sched_param){0});
}

static void work_while_lent(struct idle_worker *worker)
{
    while (worker->lent && pthread_mutex_trylock(&worker->turn) == 0) {
        bool more = worker->step(worker->context);
        pthread_mutex_unlock(&worker->turn);
        if (!more)
            usleep(PAUSE_MICROSECONDS);
    }
}

static void *run(void *context)
{
    struct idle_worker *worker = context;

    while (!worker->stopping) {
        sem_wait(&worker->wakeups);
        work_while_lent(worker);
    }
    return NULL;
}

struct idle_worker *idle_worker_new(bool (*step)(void *context), void *context)
{
    AUTO_FREE struct idle_worker *worker = NEW(struct idle_worker);

    worker->step = step;
    worker->context = context;
    pthread_mutex_init(&worker->turn, NULL);
    sem_init(&worker->wakeups, 0, 0);
    if (pthread_create(&worker->thread, NULL, run, worker) != 0)
        return NULL;

    pthread_mutex_lock(&worker->turn);
    set_policy(worker, SCHED_IDLE);
    return TAKE(worker);
}

void idle_worker_lend(struct idle_worker *worker)
{
    worker->lent = true;
    pthread_mutex_unlock(&worker->turn);
    sem_post(&worker->wakeups);
}

void idle_worker_reclaim(struct idle_worker *worker)
{
    worker->lent = false;
    if (pthread_mutex_trylock(&worker->turn) == 0)
        return;

    set_policy(worker, SCHED_OTHER);
    pthread_mutex_lock(&worker->turn);
    set_policy(worker, SCHED_IDLE);
}

void idle_worker_free(struct idle_worker *worker)
{
    if (!worker)
        return;

    worker->stopping = true;
    set_policy(worker, SCHED_OTHER);
    sem_post(&worker->wakeups);
    pthread_join(worker->thread, NULL);

    pthread_mutex_unlock(&worker->turn);
    sem_destroy(&worker->wakeups);
    free(worker);
}
