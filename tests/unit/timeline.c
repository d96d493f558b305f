/* The timeline gives back what it was given, sorted. The reference is an array and qsort(). */
#include "collect/session/timeline.h"

#include "check.h"

#define EVENT_COUNT 20000
#define JITTER 500
#define RELEASE_INTERVAL 3000
/* Larger than a block of the timeline's arena. */
#define HUGE_TEXT 100000

struct expected {
    int64_t time;
    uint32_t number;
    char *path; /* may be NULL */
};

struct checker {
    struct sink sink;
    const struct expected *sorted;
    size_t taken;
};

static int by_time(const void *left, const void *right)
{
    const struct expected *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->number, b->number);
}

/* It fails now and then, which must lose none of the later events. */
static int check_event(struct sink *sink, const struct event *event)
{
    struct checker *checker = CONTAINER_OF(sink, struct checker, sink);
    CHECK(checker->taken < EVENT_COUNT);
    const struct expected *expected = &checker->sorted[checker->taken++];
    const char *path = expected->path ?: "";

    CHECK(event->time == expected->time && event->pid == expected->number);
    CHECK(streq(event->run.directory, path) && streq(event->run.home, ""));
    CHECK(bytes_equal(event->run.argv, bytes_of(path)));
    return draw(1000) ? 0 : -1;
}

static char *draw_path(void)
{
    if (!draw(10))
        return NULL;

    AUTO(buf) struct buf path = {0};
    for (size_t size = draw(draw(100) ? 200 : HUGE_TEXT); size; size--)
        buf_char(&path, (char)('a' + draw(26)));
    return buf_take(&path);
}

static void release_all(struct timeline *timeline, int64_t time, struct checker *checker)
{
    while (timeline_release(timeline, time, &checker->sink) < 0)
        continue;
}

int main(void)
{
    static struct expected added[EVENT_COUNT], sorted[EVENT_COUNT];
    for (uint32_t i = 0; i < EVENT_COUNT; i++)
        added[i] = (struct expected){.time = i + (int64_t)draw(JITTER), .number = i, .path = draw_path()};
    memcpy(sorted, added, sizeof(sorted));
    qsort(sorted, EVENT_COUNT, sizeof(*sorted), by_time);

    AUTO(timeline) struct timeline *timeline = timeline_new();
    struct checker checker = {.sink.take = check_event, .sorted = sorted};
    for (uint32_t i = 0; i < EVENT_COUNT; i++) {
        /* The caller's strings are gone as soon as the event has been added. */
        AUTO_FREE char *path = added[i].path ? xstrdup(added[i].path) : NULL;
        struct event event = {.type = EVENT_RUN, .time = added[i].time, .pid = i};
        event.run.directory = path;
        event.run.argv = bytes_of(path ?: "");
        timeline_add(timeline, &event);

        if (i % RELEASE_INTERVAL == 0)
            release_all(timeline, i, &checker);
    }

    release_all(timeline, INT64_MAX, &checker);
    CHECK(checker.taken == EVENT_COUNT && timeline_backlog(timeline) == 0);
    for (size_t i = 0; i < EVENT_COUNT; i++)
        free(added[i].path);
    return 0;
}
