#include "collect/hang/job.h"

#include <pthread.h>
#include <time.h>

#include "base/host.h"
#include "base/thread.h"
#include "base/units.h"

struct job {
    struct sink sink;
    struct job_plan plan;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    events made;
    bool paused, ending, done, abandoned;
};

static void job_free(struct job *job)
{
    events_cleanup(&job->made);
    pthread_cond_destroy(&job->changed);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

static int keep_event(struct sink *sink, const struct event *event)
{
    struct job *job = CONTAINER_OF(sink, struct job, sink);

    pthread_mutex_lock(&job->lock);
    vec_push(&job->made, event_clone(event));
    pthread_mutex_unlock(&job->lock);
    return 0;
}

static void *run_job(void *context)
{
    struct job *job = context;

    job->plan.run(job, job->plan.context);

    pthread_mutex_lock(&job->lock);
    bool abandoned = job->abandoned;
    job->done = true;
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);

    if (abandoned) {
        job->plan.release(job->plan.context);
        job_free(job);
    }
    return NULL;
}

struct job *job_start(struct job_plan plan)
{
    struct job *job = NEW(struct job);

    *job = (struct job){
        .sink.take = keep_event,
        .plan = plan,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    job->has_thread = thread_start(&job->thread, run_job, job) == 0;
    if (!job->has_thread)
        job->done = true;
    return job;
}

struct sink *job_sink(struct job *job)
{
    return &job->sink;
}

void job_pause(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    job->paused = true;
    while (!job->ending)
        pthread_cond_wait(&job->changed, &job->lock);
    pthread_mutex_unlock(&job->lock);
}

static bool read_flag(struct job *job, const bool *flag)
{
    pthread_mutex_lock(&job->lock);
    bool value = *flag;
    pthread_mutex_unlock(&job->lock);
    return value;
}

bool job_is_paused(struct job *job)
{
    return read_flag(job, &job->paused);
}

bool job_is_done(struct job *job)
{
    return read_flag(job, &job->done);
}

static void forward_locked(struct job *job, struct sink *sink)
{
    vec_each(event, &job->made) {
        (*event)->time = host_now();
        sink->take(sink, *event);
    }
    events_cleanup(&job->made);
}

void job_forward(struct job *job, struct sink *sink)
{
    pthread_mutex_lock(&job->lock);
    forward_locked(job, sink);
    pthread_mutex_unlock(&job->lock);
}

bool job_end(struct job *job, struct sink *sink, int64_t timeout)
{
    struct timespec deadline = timespec_of(host_monotonic() + timeout);
    pthread_t thread = job->thread;

    pthread_mutex_lock(&job->lock);
    job->ending = true;
    pthread_cond_broadcast(&job->changed);
    while (!job->done && pthread_cond_clockwait(&job->changed, &job->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;

    bool done = job->done;
    job->abandoned = !done;
    forward_locked(job, sink);
    pthread_mutex_unlock(&job->lock);
    if (!done) {
        pthread_detach(thread);
        return false;
    }

    if (job->has_thread)
        pthread_join(thread, NULL);
    job_free(job);
    return true;
}
