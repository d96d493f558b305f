/* Plays back what a command printed. */
#pragma once

#include "evidence/bundle/output.h"

/* Set `output`, then call playback_sink(). */
struct playback {
    struct output *output;
    struct sink sink;
    struct buf pending; /* on a terminal: an incomplete escape sequence or UTF-8 character */
};

/* A file or a pipe gets the exact bytes. A terminal gets text and colours, and any other sequence escaped. */
struct sink *playback_sink(struct playback *playback);
void playback_cleanup(struct playback *playback);
