/* Turns the lines of an strace log into entries, each a whole call, signal or exit. */
#pragma once

#include "base/map.h"
#include "base/units.h"

/* This follows a result that the log had not given yet when the entry was made. */
#define ASSUMED_RESULT "(assumed)"
/* Entries are at least this many nanoseconds apart, which leaves room for a fork that is reported late. */
#define ENTRY_SPACING 2

enum log_entry_kind {
    ENTRY_CALL,    /* NAME(ARGUMENTS) = RESULT */
    ENTRY_NOTICE,  /* --- a signal --- or +++ an exit +++ */
    ENTRY_GARBLED, /* a line of strace's that cannot be read */
};

struct log_entry {
    enum log_entry_kind kind;
    uint32_t tid;  /* 0 if the line does not say */
    int64_t time;  /* of its end; each is later than the one before */
    int64_t began; /* the time at which a call's first line began, or 0 */
    char *text;

    /* dumps.c sets these for a call that wrote to descriptor 1 or 2. They are as in struct print. */
    uint32_t print_fd; /* 0 for any other entry */
    uint64_t print_written;
    struct bytes print_tail; /* empty if the log does not show it */
};

/* Set `tid` for a log of -ff, and `time` to about when the log was written. The rest starts zeroed. */
struct line_parser {
    uint32_t tid; /* of the lines that name none */

    int64_t time;     /* of the latest line */
    int64_t midnight; /* of the current day, for timestamps without a date; 0 until there is one */
    bool started;     /* `time` is that of a line, and no longer the first estimate */
    bool timed;       /* some line had a timestamp */
    bool precise;     /* some timestamp had a fraction of a second */

    struct map unfinished; /* the text of each unfinished call, by tid */
    struct map began;      /* the time at which it began, by tid */
    struct buf partial;    /* the start of a line that other output has interrupted */
    uint32_t partial_tid;

    struct log_entry entries[2];
    struct buf joined, abandoned; /* these hold the entries' text */
};

/* Returns how many of `parser->entries` the line completes. They last until the next line. */
size_t line_parser_take(struct line_parser *parser, struct bytes bytes);
void line_parser_cleanup(struct line_parser *parser);
