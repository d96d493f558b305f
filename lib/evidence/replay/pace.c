/* Delays events so that they pass at the pace at which they were recorded, for ks-cat --replay. */
#include "evidence/replay/pace.h"

#include <time.h>

#include "base/error.h"
#include "base/host.h"
#include "base/units.h"

#define MIN_SPEED 1e-3
#define MAX_SPEED 1e9
/* A later time would not fit in an int64_t. Only a damaged stream has one, and it is not waited for. */
#define LATEST_DUE_TIME 9e18

int parse_speed(const char *text, double *speed)
{
    if (!*text) {
        *speed = 1;
        return 0;
    }

    char *end;
    *speed = strtod(text, &end);
    bool in_range = *speed >= MIN_SPEED && *speed <= MAX_SPEED; /* false for NaN */
    if (!in_range || (*end && !streq(end, "x")))
        return fail("'%s' is not a speed; write it like 2 or 0.5", text);
    return 0;
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct pacer *pacer = CONTAINER_OF(sink, struct pacer, sink);
    if (!pacer->first_event_time) {
        pacer->first_event_time = event->time;
        pacer->started = host_monotonic();
    }

    /* Measure from the first event and not from the previous one, so that delays do not add up. */
    double due =
        (double)pacer->started + (double)time_between(pacer->first_event_time, event->time) / pacer->speed;
    if (due > (double)(host_monotonic() + MILLISECOND) && due < LATEST_DUE_TIME) {
        struct timespec until = timespec_of((int64_t)due);

        pacer->idle.call(pacer->idle.context);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    return pacer->next->take(pacer->next, event);
}

struct sink *pacer_sink(struct pacer *pacer)
{
    pacer->sink.take = take_event;
    return &pacer->sink;
}
