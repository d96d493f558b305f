#include "collect/session/timeline.h"

#include <malloc.h>
#include <pthread.h>

struct held {
    int64_t time;
    uint64_t arrival; /* keeps events of the same time in the order given */
    struct event *event;
    size_t size;
};

/* Nearly all events come in order, and only queue. The others go to a heap. */
struct timeline {
    struct sink sink, *tap;
    pthread_mutex_t lock;
    VEC(struct held) queue, heap;
    size_t first; /* of the queue */
    uint64_t arrivals;
    int64_t released;
    size_t backlog;
};

static bool earlier(const struct held *a, const struct held *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void heap_push(struct timeline *timeline, struct held added)
{
    vec_push(&timeline->heap, added);
    struct held *heap = timeline->heap.at;
    size_t i = timeline->heap.count - 1;
    for (; i && earlier(&added, &heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = added;
}

static void heap_pop(struct timeline *timeline)
{
    struct held *heap = timeline->heap.at;
    size_t count = --timeline->heap.count, i = 0;
    for (size_t child; (child = 2 * i + 1) < count; i = child) {
        child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &heap[count]))
            break;
        heap[i] = heap[child];
    }
    heap[i] = heap[count];
}

static void queue_pop(struct timeline *timeline)
{
    size_t left = timeline->queue.count - ++timeline->first;
    if (left > timeline->first || !timeline->queue.at)
        return;
    memmove(timeline->queue.at, timeline->queue.at + timeline->first, left * sizeof(struct held));
    timeline->queue.count = left;
    timeline->first = 0;
}

struct event *timeline_add(struct timeline *timeline, const struct event *event)
{
    struct held added = {.time = event->time, .arrival = 0, .event = event_clone(event)};
    added.size = malloc_usable_size(added.event);
    if (timeline->tap)
        timeline->tap->take(timeline->tap, added.event);
    pthread_mutex_lock(&timeline->lock);
    added.arrival = timeline->arrivals++;
    timeline->backlog += added.size;
    /* One that came early must not turn away all those that follow it. */
    if (timeline->queue.count > timeline->first &&
        earlier(&added, &timeline->queue.at[timeline->queue.count - 1]))
        heap_push(timeline, timeline->queue.at[--timeline->queue.count]);
    if (timeline->queue.count > timeline->first &&
        earlier(&added, &timeline->queue.at[timeline->queue.count - 1]))
        heap_push(timeline, added);
    else
        vec_push(&timeline->queue, added);
    pthread_mutex_unlock(&timeline->lock);
    return added.event;
}

static struct event *pop_until(struct timeline *timeline, int64_t time)
{
    struct event *event = NULL;
    pthread_mutex_lock(&timeline->lock);
    const struct held *queued =
        timeline->queue.count > timeline->first ? &timeline->queue.at[timeline->first] : NULL;
    const struct held *next =
        timeline->heap.count && (!queued || earlier(timeline->heap.at, queued)) ? timeline->heap.at : queued;
    if (next && next->time <= time) {
        event = next->event;
        timeline->backlog -= next->size;
        next == queued ? queue_pop(timeline) : heap_pop(timeline);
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
    for (struct event *event; (event = pop_until(timeline, INT64_MAX));)
        free(event);
    free(timeline->queue.at);
    free(timeline->heap.at);
    free(timeline);
}
