/* Finds and reads the files of one strace run: a single log, or one for each thread (-ff). */
#pragma once

#include "collect/record/strace/line_parser.h"
#include "evidence/stream/source.h"

struct log_file {
    char *path;
    uint32_t tid;          /* from the name, for -ff; otherwise 0 */
    int spool_fd;          /* a copy of a log that cannot be read twice, such as a pipe; or -1 */
    int64_t written;       /* the time at which it was last modified */
    struct source *source; /* NULL unless it is being read */
    struct line_parser parser;
    size_t taken, count; /* of `parser.entries` */
};

typedef VEC(struct log_file) log_files;

/* Each name is that of a log, "-" for stdin, or the prefix that was given to strace -ff -o. */
int log_files_find(const strings *names, log_files *files);
void log_files_cleanup(log_files *files);

/* Starts reading from the first line, even if the file is open already. */
int log_file_open(struct log_file *file);
/* Returns 1 and the next entry without taking it, 0 at the end (where it closes the file), or -1. */
int log_file_peek(struct log_file *file, struct log_entry **entry);
/* Takes the entry that log_file_peek() gave. It lasts until the next peek. */
struct log_entry *log_file_take(struct log_file *file);
