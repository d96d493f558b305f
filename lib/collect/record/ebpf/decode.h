/* Unpacks the BPF program's records and hands them to the tracker. */
#pragma once

#include "collect/record/tracker/tracker.h"

struct decoder;

struct decoder *decoder_new(struct tracker *tracker);
/* Says that the operations of io_uring are recorded, so that setting up a ring is no blind spot. */
void decoder_follow_uring(struct decoder *decoder);
/* Returns the record's time. */
int64_t decoder_take(struct decoder *decoder, const struct record *record, size_t size);
void decoder_free(struct decoder *decoder);
