#include "agent/diagnosis/host_state.h"

#include <math.h>

#define SIGNAL_LIMIT 1000

static void note_signal(struct scene *scene, const struct event *event)
{
    vec_each(known, &scene->signals) {
        if (streq((*known)->signal.id, event->signal.id)) {
            (*known)->signal.state = signal_is_raised(event) ? "raised" : "cleared";
            (*known)->signal.lasted = event->signal.lasted;
            return;
        }
    }
    if (scene->signals.count == SIGNAL_LIMIT) {
        free(scene->signals.at[0]);
        memmove(scene->signals.at, scene->signals.at + 1,
                --scene->signals.count * sizeof(*scene->signals.at));
    }
    vec_push(&scene->signals, event_clone(event));
}

int scene_observe(struct scene *scene, const struct event *event, struct scene_host **ended)
{
    *ended = NULL;
    if (event->type == EVENT_SIGNAL)
        note_signal(scene, event);
    if (!event_has_class(event, EVENT_CLASS_TELEMETRY))
        return 0;
    struct scene_host *seen = host_of(&scene->hosts, event, sizeof(*seen));
    if (!seen)
        return -1;
    if (event->type != EVENT_PULSE) {
        host_observe(&seen->host, event);
        return 0;
    }
    host_beat(&seen->host, event);
    if (scene->horizon)
        sample_fade(&seen->lately, exp(-(double)seen->host.pulse.interval / (double)scene->horizon));
    sample_add(&seen->lately, &seen->host, &(struct focus){0});
    *ended = seen;
    return 0;
}

void scene_move_on(struct scene_host *ended)
{
    host_begin_interval(&ended->host);
}

static void free_host(void *value)
{
    struct scene_host *seen = value;
    host_cleanup(&seen->host);
    sample_cleanup(&seen->lately);
    free(seen);
}

void scene_cleanup(struct scene *scene)
{
    map_clear(&scene->hosts, free_host);
    events_cleanup(&scene->signals);
}
