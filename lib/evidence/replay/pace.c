#include "evidence/replay/pace.h"

#include <time.h>

#include "base/error.h"
#include "base/host.h"
#include "base/units.h"

int parse_speed(const char *text, double *speed)
{
    char *end;
    *speed = *text ? strtod(text, &end) : 1;
    if (*text && (!(*speed >= 1e-3 && *speed <= 1e9) || (*end && !streq(end, "x"))))
        return fail("'%s' is not a speed; write it like 2 or 0.5", text);
    return 0;
}

static int take(struct sink *sink, const struct event *event)
{
    struct pacer *pacer = CONTAINER_OF(sink, struct pacer, sink);
    if (!pacer->first_event) {
        pacer->first_event = event->time;
        pacer->started = host_monotonic();
    }
    /* Against the start, not the event before, so that delays do not add up. */
    double due =
        (double)pacer->started + (double)time_between(pacer->first_event, event->time) / pacer->speed;
    if (due > (double)(host_monotonic() + MILLISECOND) && due < 9e18) {
        pacer->idle.call(pacer->idle.context);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){(int64_t)due / SECOND, (int64_t)due % SECOND}, NULL);
    }
    return pacer->next->take(pacer->next, event);
}

struct sink *pacer_sink(struct pacer *pacer)
{
    pacer->sink.take = take;
    return &pacer->sink;
}
