/*
 * The reorder buffer. Nearly all events arrive in order, and are appended to a sorted queue at constant cost.
 * The others go to a binary min-heap. The next event to release is the earlier of the two heads.
 */
#include "collect/session/timeline.h"

#include <malloc.h>
#include <pthread.h>

struct timeline_entry {
    int64_t time;
    uint64_t sequence; /* keeps events of the same time in their order of arrival */
    struct event *event;
    size_t size;
};

struct timeline {
    struct sink sink;
    struct sink *tap;
    int64_t released_until;

    pthread_mutex_t lock; /* protects the fields below */
    VEC(struct timeline_entry) queue, heap;
    size_t queue_head; /* the entries before this index have been released */
    uint64_t next_sequence;
    size_t backlog;
};

static bool earlier(const struct timeline_entry *a, const struct timeline_entry *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void heap_push(struct timeline *timeline, struct timeline_entry added)
{
    vec_push(&timeline->heap, added);

    struct timeline_entry *heap = timeline->heap.at;
    size_t i = timeline->heap.count - 1;
    while (i > 0) {
        size_t parent = (i - 1) / 2;
        if (!earlier(&added, &heap[parent]))
            break;
        heap[i] = heap[parent];
        i = parent;
    }
    heap[i] = added;
}

static void heap_pop(struct timeline *timeline)
{
    struct timeline_entry *heap = timeline->heap.at;
    size_t count = --timeline->heap.count;
    struct timeline_entry last = heap[count];

    size_t i = 0;
    while (2 * i + 1 < count) {
        size_t child = 2 * i + 1;
        if (child + 1 < count && earlier(&heap[child + 1], &heap[child]))
            child++;
        if (!earlier(&heap[child], &last))
            break;
        heap[i] = heap[child];
        i = child;
    }
    heap[i] = last;
}

static bool queue_is_empty(const struct timeline *timeline)
{
    return timeline->queue_head >= timeline->queue.count;
}

/* Whether the queue stays sorted if `entry` is appended. */
static bool queue_accepts(const struct timeline *timeline, const struct timeline_entry *entry)
{
    return queue_is_empty(timeline) || !earlier(entry, &timeline->queue.at[timeline->queue.count - 1]);
}

static void queue_pop(struct timeline *timeline)
{
    timeline->queue_head++;

    /* The array is compacted once half of it has been released. */
    size_t left = timeline->queue.count - timeline->queue_head;
    if (left > timeline->queue_head || !timeline->queue.at)
        return;
    memmove(timeline->queue.at, timeline->queue.at + timeline->queue_head,
            left * sizeof(*timeline->queue.at));
    timeline->queue.count = left;
    timeline->queue_head = 0;
}

static void insert(struct timeline *timeline, struct timeline_entry entry)
{
    /* A single event with a later time at the queue's tail would send all that follow it to the heap, so that
     * event is moved there instead. */
    if (!queue_accepts(timeline, &entry))
        heap_push(timeline, timeline->queue.at[--timeline->queue.count]);

    if (queue_accepts(timeline, &entry))
        vec_push(&timeline->queue, entry);
    else
        heap_push(timeline, entry);
}

struct event *timeline_add(struct timeline *timeline, const struct event *event)
{
    struct event *copy = event_clone(event);
    struct timeline_entry entry = {.time = event->time, .event = copy, .size = malloc_usable_size(copy)};
    if (timeline->tap)
        timeline->tap->take(timeline->tap, copy);

    pthread_mutex_lock(&timeline->lock);
    entry.sequence = timeline->next_sequence++;
    timeline->backlog += entry.size;
    insert(timeline, entry);
    pthread_mutex_unlock(&timeline->lock);
    return copy;
}

/* Removes and returns the earliest event, or returns NULL if there is none up to `time`. */
static struct event *pop_until(struct timeline *timeline, int64_t time)
{
    struct event *event = NULL;
    pthread_mutex_lock(&timeline->lock);

    const struct timeline_entry *next =
        queue_is_empty(timeline) ? NULL : &timeline->queue.at[timeline->queue_head];
    bool from_heap = timeline->heap.count && (!next || earlier(timeline->heap.at, next));
    if (from_heap)
        next = timeline->heap.at;

    if (next && next->time <= time) {
        event = next->event;
        timeline->backlog -= next->size;
        if (from_heap)
            heap_pop(timeline);
        else
            queue_pop(timeline);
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
    return time > timeline->released_until;
}

int timeline_release(struct timeline *timeline, int64_t time, struct sink *sink)
{
    timeline->released_until = MAX(timeline->released_until, time);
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
