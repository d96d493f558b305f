/* Packet events as a pcapng file of raw IP, with the process in each packet's comment. */
#pragma once

#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct pcapng {
    bool started;
};

/* Appends the file's header on the first call, and a block if the event is a packet. */
void pcapng_add(struct pcapng *file, const struct event *event, struct buf *out);
