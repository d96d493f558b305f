/* Packet events as a pcapng file of raw IP, with the process in each packet's comment. */
#pragma once

#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct pcapng {
    bool started;
};

/* Appends whatever the event adds to the file, which begins with the first. */
void pcapng_add(struct pcapng *file, const struct event *event, struct buf *out);
