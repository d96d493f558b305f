/*
 * Starting a collector is mostly waiting for the kernel to verify programs and allocate buffers, so several
 * can start at once. But some collectors fork, which is safe only while we have no other thread.
 *
 * So the plans are taken in groups of neighbours that have start_concurrently(). Those run side by side, and
 * all their threads have ended before any start() is called. A collector's own threads wait for begin().
 *
 * The outcome must be that of starting them in order. So a collector that started beside an earlier one is
 * released unused if that one turns out to cover its aspects, or needs its descriptors for a second try. Such
 * a collector adds no event before begin().
 */
#include "collect/session/starter.h"

#include <pthread.h>

#include "base/error.h"
#include "base/host.h"
#include "base/thread.h"

/* One call of start_concurrently(). */
struct start_attempt {
    const struct collector_plan *plan;
    const struct scope *scope;
    struct timeline *timeline;

    pthread_t thread;
    bool has_thread;
    struct collector *collector; /* NULL if it failed or was not made */
};

static void *make_attempt(void *context)
{
    struct start_attempt *attempt = context;

    attempt->collector =
        attempt->plan->start_concurrently(attempt->scope, attempt->timeline, attempt->plan->options);
    return NULL;
}

/* Leaves out the plans whose aspects are `covered` already. */
static void attempt_all(struct start_attempt *attempts, size_t count, unsigned covered)
{
    for (size_t i = 1; i < count; i++)
        if (!(attempts[i].plan->covers & covered))
            attempts[i].has_thread = thread_start(&attempts[i].thread, make_attempt, &attempts[i]) == 0;

    if (!(attempts[0].plan->covers & covered))
        make_attempt(&attempts[0]);

    for (size_t i = 1; i < count; i++)
        if (attempts[i].has_thread)
            pthread_join(attempts[i].thread, NULL);
}

/* The number of plans from `first` on that start together. */
static size_t group_size(const struct session_options *options, size_t first)
{
    size_t end = first;

    while (end < options->plan_count && options->plans[end].start_concurrently)
        end++;
    return MAX(end - first, 1);
}

static void discard(struct start_attempt *attempts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (attempts[i].collector)
            attempts[i].collector->release(attempts[i].collector);
        attempts[i].collector = NULL;
    }
}

/* Calls start() unless the attempt has succeeded. Returns -1 if a required collector does not start.
 * `covered` is what the earlier collectors have as `also_covers`. */
static int complete(struct start_attempt *attempt, const struct session_options *options, unsigned *covered)
{
    const struct collector_plan *plan = attempt->plan;

    if (plan->covers & *covered) {
        discard(attempt, 1);
        return 0;
    }

    if (!attempt->collector)
        attempt->collector = plan->start(attempt->scope, attempt->timeline, plan->options);
    if (attempt->collector) {
        *covered |= attempt->collector->also_covers;
        return 0;
    }
    if (plan->required)
        return -1;

    AUTO_FREE char *reason = xprintf("ks-%s could not start: %s", plan->name, error_message());
    options->warn(reason);
    return sink_blind(timeline_sink(attempt->timeline),
                      (struct blind_spot){.time = host_now(), .affects = plan->covers, .reason = reason});
}

int start_collectors(const struct session_options *options, const struct scope *scope,
                     struct timeline *timeline, collectors *started)
{
    AUTO_FREE struct start_attempt *attempts = xcalloc(options->plan_count, sizeof(*attempts));
    for (size_t i = 0; i < options->plan_count; i++)
        attempts[i] =
            (struct start_attempt){.plan = &options->plans[i], .scope = scope, .timeline = timeline};

    int result = 0;
    unsigned covered = 0;
    for (size_t first = 0; first < options->plan_count && result == 0;) {
        size_t count = group_size(options, first);
        if (count > 1)
            attempt_all(&attempts[first], count, covered);

        size_t end = first + count;
        for (size_t i = first; i < end && result == 0; i++) {
            if (attempts[i].plan->required && !attempts[i].collector)
                discard(&attempts[i], end - i);
            result = complete(&attempts[i], options, &covered);
        }
        first = end;
    }

    for (size_t i = 0; i < options->plan_count; i++)
        if (attempts[i].collector)
            vec_push(started, attempts[i].collector);

    vec_each(collector, started)
        if (result == 0 && (*collector)->begin)
            result = (*collector)->begin(*collector);
    return result;
}
