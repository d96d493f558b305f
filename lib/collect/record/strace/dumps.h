/* Stands between the line parser and the interpreter, and gives each write to descriptor 1 or 2 its data. */
#pragma once

#include "collect/record/strace/interpreter.h"

/* Set `interpreter`. The rest starts zeroed. */
struct dump_reader {
    struct interpreter *interpreter;
    struct log_entry held; /* the call whose dump is being read; its `text` is NULL if there is none */
    uint64_t seen;         /* how many bytes of that dump have come */
    struct buf tail;       /* those of them that are wanted */
};

/* Returns false if the line is not part of a dump, and so is for the line parser. */
bool dump_reader_take_line(struct dump_reader *reader, struct bytes line);
/* Passes the entry on to the interpreter, now or once its dump has been read. */
void dump_reader_take_entry(struct dump_reader *reader, const struct log_entry *entry);
/* Passes on the entry that is held, if there is one, without waiting for the rest of its dump. */
void dump_reader_flush(struct dump_reader *reader);
void dump_reader_cleanup(struct dump_reader *reader);
