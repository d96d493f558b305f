/* Keeps the host state up to date from telemetry and signal events. */
#include "agent/diagnosis/host_state.h"

#include <math.h>

#define SIGNAL_LIMIT 1000

static void record_signal(events *signals, const struct event *event)
{
    vec_each(each, signals) {
        struct signal_fields *known = &(*each)->signal;
        if (streq(known->id, event->signal.id)) {
            known->state =
                signal_state_name(signal_is_raised(event) ? SIGNAL_STATE_RAISED : SIGNAL_STATE_CLEARED);
            known->lasted = event->signal.lasted;
            return;
        }
    }

    if (signals->count == SIGNAL_LIMIT) {
        free(signals->at[0]);
        signals->count--;
        memmove(signals->at, signals->at + 1, signals->count * sizeof(*signals->at));
    }
    vec_push(signals, event_clone(event));
}

int host_state_observe(struct host_state *state, const struct event *event, struct observed_host **ended)
{
    *ended = NULL;
    if (event->type == EVENT_SIGNAL)
        record_signal(&state->signals, event);
    if (!event_has_class(event, EVENT_CLASS_TELEMETRY))
        return 0;

    struct observed_host *observed = host_of(&state->hosts, event, sizeof(*observed));
    if (!observed)
        return -1;
    if (event->type != EVENT_PULSE) {
        host_observe(&observed->host, event);
        return 0;
    }

    host_end_interval(&observed->host, event);
    if (state->decay_time)
        measurement_decay(&observed->recent,
                          exp(-(double)observed->host.pulse.interval / (double)state->decay_time));
    measurement_add_interval(&observed->recent, &observed->host, &(struct focus){0});
    *ended = observed;
    return 0;
}

void host_state_next_interval(struct observed_host *ended)
{
    host_begin_interval(&ended->host);
}

static void free_observed_host(void *value)
{
    struct observed_host *observed = value;
    host_cleanup(&observed->host);
    measurement_cleanup(&observed->recent);
    free(observed);
}

void host_state_cleanup(struct host_state *state)
{
    map_clear(&state->hosts, free_observed_host);
    events_cleanup(&state->signals);
}
