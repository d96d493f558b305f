/* Chooses the process of a recording that gdb is to debug. */
#pragma once

#include "evidence/pack/pack.h"
#include "judge/model/model.h"

/* A program that a process started, or a process that started none. */
struct debuggee {
    uint32_t pid;
    struct event *exec; /* its parent's, if it is only forked */
    bool only_forked;
    bool is_last;  /* it is what the process was running when it ended */
    size_t turn;   /* how many earlier programs, or for a fork how many earlier processes, had this pid */
    unsigned rank; /* the higher, the likelier it is to be wanted */
};

/* In the order in which the programs started, and then the forks. */
typedef VEC(struct debuggee) debuggees;

void debuggees_list(debuggees *list, const struct model *model);
/* `wanted` is the argument of --gdb. It says through `tell` what it has chosen. NULL is a failure. */
const struct pack_thread *debuggees_choose(const debuggees *list, const char *wanted, const struct pack *pack,
                                           void (*tell)(const char *message));
void debuggees_cleanup(debuggees *list);
