/* ks-replay(1): from a bundle to the outcomes of its replays. */
#pragma once

#include "run/replay/outcome.h"

struct replay_options {
    strings fixes;     /* PATH=FILE */
    strings variables; /* NAME=VALUE */
    struct diff_options diff;
    int64_t times, timeout;
    bool quiet, shell;
    const char *gdb; /* the argument of --gdb, or NULL */
    strings gdb_arguments;
    struct output *evidence; /* may be NULL */
    void (*warn)(const char *message);
};

/* The replays that ended alike, with the first of them. */
struct outcome_group {
    struct outcome outcome;
    size_t count;
};

/* Zero it to begin. */
struct replay {
    struct pack *pack;
    struct compared_run recorded;
    debuggees debuggees;
    struct replay_plan plan;
    VEC(struct outcome_group) groups;
    size_t count;     /* of the replays that have been made */
    int shell_status; /* the exit code of the shell or of gdb, which have no outcome */
};

/* Reads the bundle, and refuses one that cannot be replayed here. */
int replay_open(struct replay *replay, const char *path, const struct replay_options *options);
int replay_run(struct replay *replay, const struct replay_options *options);
/* OUTCOME_DIVERGED if any replay did, and otherwise OUTCOME_UNKNOWN if any is. */
enum outcome_kind replay_result(const struct replay *replay);
void replay_text(struct buf *out, const struct replay *replay, bool colour);
void replay_cleanup(struct replay *replay);
