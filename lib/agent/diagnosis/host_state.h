/* What a stream has said of its hosts so far: their processes, their figures and their signals. */
#pragma once

#include "agent/diagnosis/measurement.h"

struct observed_host {
    struct host host; /* first, because host_of() allocates the whole struct */
    struct measurement recent;
};

/* Empty when zeroed. */
struct host_state {
    int64_t decay_time; /* the time constant with which each `recent` decays; with 0 it does not decay */
    struct map hosts;   /* struct observed_host, by name; none is ever removed */
    events signals; /* the latest, as they were raised; only `state` and `lasted` are updated afterwards */
};

/* Takes any event. A pulse event ends an interval, and sets `*ended` to its host; otherwise that is NULL. The
 * host keeps that interval's loads until host_state_next_interval(), which must come before the next event.
 */
int host_state_observe(struct host_state *state, const struct event *event, struct observed_host **ended);
void host_state_next_interval(struct observed_host *ended);
void host_state_cleanup(struct host_state *state);

static inline bool signal_is_raised(const struct event *event)
{
    return signal_state_of(event->signal.state) == SIGNAL_STATE_RAISED;
}
