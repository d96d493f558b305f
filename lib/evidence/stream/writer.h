/* Encodes events as a stream. */
#pragma once

#include "evidence/stream/event.h"

struct writer;

/* Receives each whole chunk. */
typedef int chunk_consumer(void *context, struct bytes chunk);

struct writer *writer_new(chunk_consumer *consume, void *context);
struct sink *writer_sink(struct writer *writer);
/* Emits the buffered events as a chunk, if there are any. A live producer calls it at least every 100 ms. */
int writer_flush(struct writer *writer);
/* Marks the stream complete. Without this call, a reader reports it as cut short. */
int writer_finish(struct writer *writer);
void writer_free(struct writer *writer);
DEFINE_CLEANUP(writer)
