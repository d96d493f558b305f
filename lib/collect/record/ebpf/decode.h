/* Unpacks the BPF program's records and hands them to the tracker. */
#pragma once

#include "collect/record/tracker/tracker.h"

struct decoder;

struct decoder *decoder_new(struct tracker *tracker);
/* Returns the record's time. */
int64_t decoder_take(struct decoder *decoder, const struct record *record, size_t size);
void decoder_free(struct decoder *decoder);
