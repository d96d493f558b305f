/* Collectors start side by side, but one that may fork starts while the process has no other thread. */
#include "collect/session/starter.h"

#include <pthread.h>

#include "base/error.h"
#include "check.h"

#define CONCURRENT_COUNT 3

struct fake {
    struct collector collector;
    bool fails_concurrently, fails;
    int starts, begins, releases;
};

static pthread_barrier_t all_concurrent;
static pthread_key_t thread_key;
static pthread_t main_thread;
static _Atomic int live_threads;
static int begins, warnings;

static void on_thread_exit(void *unused)
{
    live_threads--;
}

static int begin(struct collector *collector)
{
    CONTAINER_OF(collector, struct fake, collector)->begins++;
    begins++;
    return 0;
}

static void release(struct collector *collector)
{
    CONTAINER_OF(collector, struct fake, collector)->releases++;
}

/* The barrier lets none of them return unless all run at the same time. */
static struct collector *start_concurrently(const struct scope *scope, struct timeline *timeline,
                                            const void *options)
{
    struct fake *fake = (struct fake *)options;

    if (!pthread_equal(pthread_self(), main_thread)) {
        live_threads++;
        pthread_setspecific(thread_key, fake);
    }
    pthread_barrier_wait(&all_concurrent);
    return fake->fails_concurrently ? NULL : &fake->collector;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct fake *fake = (struct fake *)options;

    CHECK(pthread_equal(pthread_self(), main_thread) && live_threads == 0 && begins == 0);
    fake->starts++;
    error_set(0, "refused");
    return fake->fails ? NULL : &fake->collector;
}

static void warn(const char *message)
{
    CHECK(streq(message, "ks-fake could not start: refused"));
    warnings++;
}

int main(void)
{
    struct fake fakes[] = {
        {.fails_concurrently = true},
        {.fails = false},
        {.fails_concurrently = true, .fails = true},
        {.fails = false},
    };
    struct collector_plan plans[LENGTH(fakes)];
    for (size_t i = 0; i < LENGTH(fakes); i++) {
        fakes[i].collector.begin = begin;
        fakes[i].collector.release = release;
        plans[i] = (struct collector_plan){
            .name = "fake",
            .start = start,
            .start_concurrently = i < CONCURRENT_COUNT ? start_concurrently : NULL,
            .options = &fakes[i],
        };
    }
    main_thread = pthread_self();
    pthread_key_create(&thread_key, on_thread_exit);
    pthread_barrier_init(&all_concurrent, NULL, CONCURRENT_COUNT);

    AUTO(timeline) struct timeline *timeline = timeline_new();
    struct session_options options = {.plans = plans, .plan_count = LENGTH(plans), .warn = warn};
    collectors started = {0};
    CHECK(start_collectors(&options, NULL, timeline, &started) == 0);
    CHECK(started.count == 3 && started.at[0] == &fakes[0].collector &&
          started.at[1] == &fakes[1].collector && started.at[2] == &fakes[3].collector);
    CHECK(fakes[0].starts == 1 && fakes[1].starts == 0 && fakes[2].starts == 1 && fakes[3].starts == 1);
    CHECK(begins == 3 && fakes[2].begins == 0 && warnings == 1);

    /* A required one gets its second try alone, and those that had started beside it start again after it. */
    begins = 0;
    started.count = 0;
    plans[0].required = true;
    CHECK(fakes[1].releases == 0 && start_collectors(&options, NULL, timeline, &started) == 0);
    CHECK(started.count == 3 && fakes[1].releases == 1 && fakes[1].starts == 1);

    /* If that fails too, nothing is left running. */
    begins = 0;
    started.count = 0;
    fakes[0].fails = true;
    CHECK(start_collectors(&options, NULL, timeline, &started) < 0);
    CHECK(started.count == 0 && fakes[1].releases == 2 && begins == 0 && fakes[3].starts == 2);
    free(started.at);
    return 0;
}
