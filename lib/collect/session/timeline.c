/*
 * The reorder buffer. Nearly all events arrive in order, and are appended to a sorted queue at constant cost.
 * The others go to a binary min-heap. The next event to release is the earlier of the two heads.
 */
#include "collect/session/timeline.h"

#include <pthread.h>

#include "collect/session/event_arena.h"

/* Taking the lock costs as much as taking an event, so this many are taken at a time. */
#define RELEASE_BATCH 128

struct timeline_entry {
    int64_t time;
    uint64_t sequence; /* keeps events of the same time in their order of arrival */
    struct arena_event copy;
};

struct timeline {
    struct sink sink;
    struct sink *tap;
    int64_t released_until;

    pthread_mutex_t lock; /* protects the fields below */
    VEC(struct timeline_entry) queue, heap;
    struct event_arena arena;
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
    struct timeline_entry entry = {.time = event->time};

    /* The tap must see a complete copy, and must not be called under the lock that the arena needs. */
    if (timeline->tap) {
        event_arena_copy_outside(event, &entry.copy);
        timeline->tap->take(timeline->tap, entry.copy.event);
    }

    pthread_mutex_lock(&timeline->lock);
    if (!entry.copy.event)
        event_arena_copy(&timeline->arena, event, &entry.copy);
    entry.sequence = timeline->next_sequence++;
    timeline->backlog += entry.copy.size;
    insert(timeline, entry);
    pthread_mutex_unlock(&timeline->lock);
    return entry.copy.event;
}

/* Removes the earliest event. Returns false if there is none up to `time`. The caller holds the lock. */
static bool pop_until(struct timeline *timeline, int64_t time, struct timeline_entry *entry)
{
    const struct timeline_entry *next =
        queue_is_empty(timeline) ? NULL : &timeline->queue.at[timeline->queue_head];
    bool from_heap = timeline->heap.count && (!next || earlier(timeline->heap.at, next));
    if (from_heap)
        next = timeline->heap.at;
    if (!next || next->time > time)
        return false;

    *entry = *next;
    if (from_heap)
        heap_pop(timeline);
    else
        queue_pop(timeline);
    return true;
}

/* Fills `batch` with the earliest events up to `time`, and returns their number. */
static size_t take_batch(struct timeline *timeline, int64_t time, struct timeline_entry batch[RELEASE_BATCH])
{
    size_t count = 0;

    pthread_mutex_lock(&timeline->lock);
    while (count < RELEASE_BATCH && pop_until(timeline, time, &batch[count])) {
        __builtin_prefetch(batch[count].copy.event);
        count++;
    }
    pthread_mutex_unlock(&timeline->lock);
    return count;
}

/* Frees the first `passed` events of a batch, and puts the others back. */
static void return_batch(struct timeline *timeline, const struct timeline_entry *batch, size_t passed,
                         size_t count)
{
    pthread_mutex_lock(&timeline->lock);
    for (size_t i = 0; i < passed; i++) {
        timeline->backlog -= batch[i].copy.size;
        event_arena_release(&timeline->arena, &batch[i].copy);
    }
    for (size_t i = passed; i < count; i++)
        heap_push(timeline, batch[i]);
    pthread_mutex_unlock(&timeline->lock);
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

    struct timeline_entry batch[RELEASE_BATCH];
    for (size_t count; (count = take_batch(timeline, time, batch));) {
        size_t passed = 0;
        int result = 0;
        while (passed < count && result >= 0)
            result = sink->take(sink, batch[passed++].copy.event);

        return_batch(timeline, batch, passed, count);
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
    for (struct timeline_entry entry; pop_until(timeline, INT64_MAX, &entry);)
        event_arena_release(&timeline->arena, &entry.copy);
    event_arena_cleanup(&timeline->arena);
    free(timeline->queue.at);
    free(timeline->heap.at);
    free(timeline);
}
