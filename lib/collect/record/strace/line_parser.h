/*
 * The lines of an strace log, as entries: calls that were split are joined, the prefixes of -f and -t are
 * taken off, and what the program printed in between is left out.
 */
#pragma once

#include "base/map.h"
#include "base/units.h"

#define LOG_LINE_LIMIT (16 * MIB)
/* This follows a result that the log had not given yet when the entry was made. */
#define LOG_ASSUMED_RESULT "(assumed)"

struct entry {
    enum {
        ENTRY_CALL,   /* NAME(ARGUMENTS) = RESULT */
        ENTRY_NOTICE, /* --- a signal --- or +++ an exit +++ */
        ENTRY_GARBLED
    } kind;
    uint32_t tid; /* 0 if the line does not say */
    int64_t time; /* of its end; each is later than the one before */
    char *text;
    int64_t began; /* of a call, when its line began */
};

/* Set `tid` for a log of -ff, and `time` to about when it was written. The rest starts zeroed. */
struct log {
    uint32_t tid;
    int64_t time;
    bool timed, precise, started;
    int64_t midnight, elapsed;
    struct map unfinished; /* by tid */
    struct map began;      /* when each of those did */
    struct buf partial, joined, spare;
    uint32_t partial_tid;
    struct entry entries[2];
};

/* Returns how many of `log->entries` the line completes. They last until the next line. */
size_t log_take_line(struct log *log, struct bytes bytes);
void log_cleanup(struct log *log);
