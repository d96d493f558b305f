/* Puts a command's output back together as lines, however its writes were split. */
#pragma once

#include "base/units.h"
#include "evidence/stream/event.h"

/* A longer line is given in pieces that overlap by this much. */
#define LINE_LIMIT MIB
#define LINE_OVERLAP (64 * KIB)

struct line {
    struct bytes text; /* without its newline */
    const char *stream;
    int64_t time;
    bool continues, continued; /* it is a piece, and not the last or not the first */
};

struct lines {
    void (*take)(void *context, const struct line *line);
    void *context;
    struct {
        struct buf text;
        const char *stream;
        int64_t time;
        bool continued;
    } partial[3]; /* standard output, standard error and /dev/tty */
};

void lines_observe(struct lines *lines, const struct event *event);
/* Gives what is left without a final newline. */
void lines_finish(struct lines *lines);
void lines_cleanup(struct lines *lines);
