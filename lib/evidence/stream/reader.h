/* Decodes a stream. Whatever is cut or corrupt is skipped, and a `damage` event takes its place. */
#pragma once

#include "evidence/stream/event.h"
#include "evidence/stream/source.h"

struct reader;

/* Borrows `source`. `name` is for messages. */
struct reader *reader_new(struct source *source, const char *name);
/* Returns 1 and an event that is valid until the next call, 0 at the end, or -1 if the format is too new. */
int reader_next(struct reader *reader, const struct event **event);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(reader)
