/* Turns the BPF program's records (bpf/record.h) into calls of the tracker. */
#pragma once

#include "bpf/record.h"
#include "collect/record/tracker/tracker.h"

struct record_decoder;

struct record_decoder *record_decoder_new(struct tracker *tracker);
/* Says that the operations of io_uring are recorded, so that setting up a ring is no blind spot. */
void record_decoder_follow_uring(struct record_decoder *decoder);
/* `size` is that of the record with its parts. Returns the record's time. */
int64_t record_decoder_take(struct record_decoder *decoder, const struct record *record, size_t size);
/* Takes a RECORD_PRINT without examining its data, which is reported as missed. Returns the record's time. */
int64_t record_decoder_skip_print(struct record_decoder *decoder, const struct record *record);
void record_decoder_free(struct record_decoder *decoder);
