/* The files of one strace run: a single log, or one for each thread (-ff). */
#pragma once

#include "collect/record/strace/line_parser.h"
#include "evidence/stream/source.h"

struct log_file {
    char *path;
    uint32_t tid; /* from the name, for -ff */
    int copy;     /* of what cannot be read twice; or -1 */
    int64_t written;
    struct source *source; /* NULL unless it is being read */
    struct log log;
    size_t taken, count; /* of the log's entries */
};

typedef VEC(struct log_file) log_files;

int log_files_find(const strings *names, log_files *files);
void log_files_cleanup(log_files *files);
/* Starts from the first line. */
int log_file_open(struct log_file *file);
/* Returns 1 and the next entry without taking it, 0 at the end (where it closes the file), or -1. */
int log_file_peek(struct log_file *file, struct entry **entry);
