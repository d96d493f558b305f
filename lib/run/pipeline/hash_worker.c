/* The hash stage's events pass through `gate`, which refuses them once the worker is abandoned. */
#include "run/pipeline/hash_worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/thread.h"

struct hash_worker {
    struct sink gate, *next;
    pthread_mutex_t lock; /* held while an event passes the gate */
    bool abandoned, left_thread;
    struct hash_plan plan;
    struct hash_stage *stage;
    struct cancellation *cancellation;

    enum when when; /* of the scan that is under way */
    int done;       /* an eventfd */
    char *failure;
};

static int take_unless_abandoned(struct sink *sink, const struct event *event)
{
    struct hash_worker *worker = CONTAINER_OF(sink, struct hash_worker, gate);
    pthread_mutex_lock(&worker->lock);
    int result = worker->abandoned ? fail("the run was cancelled") : worker->next->take(worker->next, event);
    pthread_mutex_unlock(&worker->lock);
    return result;
}

struct hash_worker *hash_worker_new(struct hash_plan *plan, struct sink *next,
                                    struct cancellation *cancellation)
{
    struct hash_worker *worker = NEW(struct hash_worker);
    worker->gate.take = take_unless_abandoned;
    worker->next = next;
    worker->plan = *plan;
    worker->stage = hash_stage_new(&worker->plan, &worker->gate, true);
    worker->cancellation = cancellation;
    worker->done = -1;
    pthread_mutex_init(&worker->lock, NULL);

    *plan = (struct hash_plan){0};
    return worker;
}

struct hash_stage *hash_worker_stage(struct hash_worker *worker)
{
    return worker->stage;
}

static void *scan_thread(void *context)
{
    struct hash_worker *worker = context;
    if (hash_stage_scan(worker->stage, worker->when) < 0)
        worker->failure = xstrdup(error_message());
    eventfd_write(worker->done, 1);
    return NULL;
}

int hash_worker_scan(struct hash_worker *worker, enum when when)
{
    if (worker->abandoned)
        return 0;

    pthread_t thread;
    fd_cleanup(&worker->done);
    worker->done = eventfd(0, EFD_CLOEXEC);
    worker->when = when;
    /* Processes that the command left behind may have used up a limit, so we can do without the thread. */
    if (worker->done < 0 || thread_start(&thread, scan_thread, worker) != 0)
        return hash_stage_scan(worker->stage, when);

    /* Before the command has run there is nothing worth waiting for. */
    bool finished = when == WHEN_BEFORE
                        ? cancellation_wait(worker->cancellation, worker->done)
                        : cancellation_wait_until_deadline(worker->cancellation, worker->done);
    if (!finished) {
        worker->left_thread = true;
        return hash_worker_abandon(worker);
    }
    pthread_join(thread, NULL);
    return worker->failure ? fail("%s", worker->failure) : 0;
}

int hash_worker_abandon(struct hash_worker *worker)
{
    if (worker->abandoned)
        return 0;
    pthread_mutex_lock(&worker->lock);
    worker->abandoned = true;
    pthread_mutex_unlock(&worker->lock);

    return sink_blind(worker->next, (struct blind_spot){
                                        .time = host_now(),
                                        .affects = ASPECT_CHANGES | ASPECT_PACKETS,
                                        .reason = "the run was cancelled before its files had been examined",
                                        .remedy = "let it finish, or raise --grace",
                                    });
}

bool hash_worker_left_thread(const struct hash_worker *worker)
{
    return worker->left_thread;
}

void hash_worker_free(struct hash_worker *worker)
{
    if (!worker || worker->left_thread)
        return;
    hash_stage_free(worker->stage);
    hash_plan_cleanup(&worker->plan);
    fd_cleanup(&worker->done);
    free(worker->failure);
    free(worker);
}
