/* Keeps a copy of what a command reads from our standard input. */
#pragma once

#include "evidence/stream/event.h"

struct input_relay {
    enum file_kind kind; /* FILE_KIND_FILE, FILE_KIND_PIPE, FILE_KIND_TERMINAL or FILE_KIND_NULL */
    int copy;            /* a scratch file for the first two kinds; or -1 */
    uint64_t offset;     /* of a file */
    bool still_open;     /* nothing more had come through the pipe, and it had not been closed */
    const char *problem; /* why the copy is not what the command got, or NULL */

    /* For a pipe, while another stands in for it as descriptor 0. Otherwise -1. */
    int real, channel;
};

#define INPUT_RELAY_UNSTARTED ((struct input_relay){.copy = -1, .real = -1, .channel = -1})

/* Call it before starting threads. */
int input_relay_start(struct input_relay *relay);
/* Puts standard input back. What the command has not read is still there. */
int input_relay_stop(struct input_relay *relay);
void input_relay_cleanup(struct input_relay *relay);
