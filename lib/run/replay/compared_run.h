/* A recording or a replay, as far as the two are compared. */
#pragma once

#include "evidence/pack/pack.h"
#include "judge/diff/diff.h"
#include "run/replay/debuggee.h"
#include "run/replay/exact_output.h"

/* Zero it to begin. */
struct compared_run {
    struct run_outline *outline;
    struct exact_output output;
    struct event *end;  /* NULL if the evidence has none */
    int64_t exited_at;  /* when the command's first process did, or 0 */
    strings peers;      /* those outside the run that it reached */
    bool is_concurrent; /* two of its processes ran at once, besides those that waited for their children */
    bool is_redacted;
    debuggees *debuggees; /* if the caller sets this, they are listed there */
};

/* Reads evidence, and its pack too unless `pack` is NULL. Damage is a failure. */
int compared_run_read(struct compared_run *run, const char *path, const struct diff_options *options,
                      struct pack *pack);
/* Appends "exit 2", "killed by SIGSEGV", "timed out" or the like. */
void compared_run_describe_end(const struct compared_run *run, struct buf *out);
void compared_run_cleanup(struct compared_run *run);
