/*
 * Follows a log file through a run, as `tail -F` does, and keeps what is added to it.
 *
 * A thread reads the file as it grows. It keeps every file open that has had the log's name, which covers
 * rotation by renaming, and it notices truncation. A program can still rotate faster than the thread polls,
 * so at the end the rotated files beside the log are searched for what was missed.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/units.h"

#define LOG_LIMIT (64 * MIB) /* of each log; past that, its end is kept */

/* What one file gained between two rotations. */
struct log_part {
    uint64_t inode; /* 0 for a copy */
    off_t start;    /* where `text` was in the file */
    struct buf text;
    int64_t seen;          /* a time at which the file had this text */
    bool has_rotated_file; /* it has been matched with a file beside the log */
};

typedef VEC(struct log_part *) log_parts;

/* What the recorder saw happen to the log. */
struct log_history {
    VEC(uint64_t) inodes; /* of the files that were written under its name */
    bool truncated;
};

struct log_follower;

/* `path` is absolute and need not exist yet. What the file holds now is not taken. */
struct log_follower *log_follower_start(const char *path);
/* Stops following, and returns the parts in the order of time. They belong to the follower. */
const log_parts *log_follower_finish(struct log_follower *follower, const struct log_history *history);
/* After log_follower_finish(): why some lines are missing, or NULL. */
const char *log_follower_problem(const struct log_follower *follower);
void log_follower_free(struct log_follower *follower);
