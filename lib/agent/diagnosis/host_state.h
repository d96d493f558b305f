/* What a stream has said of its hosts so far: their processes, their figures and their signals. */
#pragma once

#include "agent/diagnosis/sample.h"

struct scene_host {
    struct host host;
    struct sample lately;
};

/* Empty when zeroed. */
struct scene {
    int64_t horizon;  /* after which the figures have mostly faded; 0 keeps them all */
    struct map hosts; /* struct scene_host, by name; none is ever removed */
    events signals;   /* the latest, as they were raised; `state` and `lasted` follow their clearing */
};

/* Takes any event. After a pulse, `*ended` is its host, with the interval's loads until the next event. */
int scene_observe(struct scene *scene, const struct event *event, struct scene_host **ended);
/* Call it when done with such a host. */
void scene_move_on(struct scene_host *ended);
void scene_cleanup(struct scene *scene);

static inline bool signal_is_raised(const struct event *event)
{
    return signal_state_of(event->signal.state) == SIGNAL_STATE_RAISED;
}
