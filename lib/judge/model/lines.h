/* Puts a command's output back together as lines, however its writes were split. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

/* A line of more than LINE_LIMIT bytes is passed on in pieces that overlap by LINE_OVERLAP. */
#define LINE_LIMIT MIB
#define LINE_OVERLAP (64 * KIB)

struct line {
    struct bytes text; /* without its newline */
    const char *stream;
    int64_t time;
    bool continues; /* it is a piece of a long line, and not the last */
    bool continued; /* it is a piece of a long line, and not the first */
};

/* Each channel has its own unfinished line. */
enum line_channel {
    LINE_CHANNEL_STDOUT, /* also for both, when they lead to the same place */
    LINE_CHANNEL_STDERR,
    LINE_CHANNEL_TERMINAL,
    LINE_CHANNEL_COUNT
};

struct partial_line {
    struct buf text;
    const char *stream;
    int64_t time;
    bool continued;
};

/* Set `take` and `context`, and leave the rest zeroed. */
struct lines {
    void (*take)(void *context, const struct line *line);
    void *context;
    struct partial_line partial[LINE_CHANNEL_COUNT];
};

void lines_observe(struct lines *lines, const struct event *event);
/* Passes on the lines that lack a final newline. */
void lines_finish(struct lines *lines);
void lines_cleanup(struct lines *lines);
