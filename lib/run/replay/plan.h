/* What is to be replayed, and how. attempt.c explains the processes that do it. */
#pragma once

#include "collect/pack/setup.h"

/* A file of the host that takes the place of one in the root, or is added to it. */
struct replacement_file {
    char *path; /* absolute, and without the pack's symbolic links */
    struct buf contents;
    mode_t mode;
    int64_t mtime;
    bool is_fix; /* the user gave it with --with */
};

typedef VEC(struct replacement_file) replacement_files;

struct replay_plan {
    struct pack *pack;
    replacement_files replacements;
    strings command, environment; /* the second ends with NULL */
    strings set_variables;        /* the names of those that the user has set */
    int64_t timeout, stall, grace;
    int64_t time_limit;      /* for the command and its evidence together, or 0 */
    const char *first_input; /* an interactive command gets this before our standard input; may be NULL */

    bool interactive; /* the command reads our standard input, and not the recorded one */
    bool shows_output;
    bool keeps_contents; /* the evidence is to be kept, with a pack of its own */
    void (*warn)(const char *message);

    const struct pack_thread *debugged; /* NULL without --gdb */
    char *gdb;                          /* its path */
    const strings *gdb_arguments;
};

/* Plans to run the pack's own command. It borrows the pack. */
void replay_plan_init(struct replay_plan *plan, struct pack *pack);
/* Takes the argument of --with, PATH=FILE. FILE may be a directory. */
int replay_plan_add_fix(struct replay_plan *plan, const char *argument);
/* The command is shown no earlier time than this, at which every replacement exists. */
int64_t replay_plan_earliest_time(const struct replay_plan *plan);
void replay_plan_cleanup(struct replay_plan *plan);
