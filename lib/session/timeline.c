#include "session/timeline.h"

#include <malloc.h>
#include <pthread.h>

struct held {
    int64_t time;
    uint64_t arrival; /* keeps events of the same time in the order given */
    struct event *event;
};

struct timeline {
    struct sink sink, *tap;
    pthread_mutex_t lock;
    VEC(struct held) heap;
    uint64_t arrivals;
    int64_t released;
    size_t backlog;
};

static bool earlier(const struct held *a, const struct held *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

struct event *timeline_add(struct timeline *timeline, const struct event *event)
{
    struct held added = {event->time, 0, event_clone(event)};
    if (timeline->tap)
        timeline->tap->take(timeline->tap, added.event);
    pthread_mutex_lock(&timeline->lock);
    added.arrival = timeline->arrivals++;
    timeline->backlog += malloc_usable_size(added.event);
    vec_push(&timeline->heap, added);
    struct held *heap = timeline->heap.at;
    size_t i = timeline->heap.count - 1;
    for (; i && earlier(&added, &heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = added;
    pthread_mutex_unlock(&timeline->lock);
    return added.event;
}

static struct event *pop_until(struct timeline *timeline, int64_t time)
{
    struct event *event = NULL;
    pthread_mutex_lock(&timeline->lock);
    struct held *heap = timeline->heap.at;
    if (timeline->heap.count && heap[0].time <= time) {
        event = heap[0].event;
        timeline->backlog -= malloc_usable_size(event);
        size_t count = --timeline->heap.count, i = 0;
        for (size_t child; (child = 2 * i + 1) < count; i = child) {
            child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
            if (!earlier(&heap[child], &heap[count]))
                break;
            heap[i] = heap[child];
        }
        heap[i] = heap[count];
    }
    pthread_mutex_unlock(&timeline->lock);
    return event;
}

static int take(struct sink *sink, const struct event *event)
{
    timeline_add(CONTAINER_OF(sink, struct timeline, sink), event);
    return 0;
}

struct timeline *timeline_new(void)
{
    struct timeline *timeline = NEW(struct timeline);
    timeline->sink.take = take;
    pthread_mutex_init(&timeline->lock, NULL);
    return timeline;
}

struct sink *timeline_sink(struct timeline *timeline)
{
    return &timeline->sink;
}

void timeline_set_tap(struct timeline *timeline, struct sink *tap)
{
    timeline->tap = tap;
}

bool timeline_holds(const struct timeline *timeline, int64_t time)
{
    return time > timeline->released;
}

int timeline_release(struct timeline *timeline, int64_t time, struct sink *sink)
{
    timeline->released = MAX(timeline->released, time);
    for (struct event *event; (event = pop_until(timeline, time));) {
        int result = sink->take(sink, event);
        free(event);
        if (result < 0)
            return -1;
    }
    return 0;
}

size_t timeline_backlog(struct timeline *timeline)
{
    pthread_mutex_lock(&timeline->lock);
    size_t backlog = timeline->backlog;
    pthread_mutex_unlock(&timeline->lock);
    return backlog;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    vec_each(held, &timeline->heap)
        free(held->event);
    free(timeline->heap.at);
    free(timeline);
}
