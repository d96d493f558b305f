/* What a pack needs of each system call. */
#pragma once

#include "base/units.h"
#include "collect/record/tracker/syscalls.h"

/* The size of a huge page. */
#define PACK_LARGE_MAPPING (2 * MIB)

enum pack_action {
    PACK_NOTHING,
    PACK_PATHS, /* walk the paths that the call's rule names */
    PACK_LOOK,  /* walk the path in `argument`, for a call whose rule has none */
    PACK_ENTER, /* chdir */
    PACK_CONNECT,
    PACK_BIND,
    PACK_MMAP,    /* it matters from PACK_LARGE_MAPPING bytes on */
    PACK_LISTING, /* getdents64 */
    PACK_TIME,
    PACK_GETTIMEOFDAY,
    PACK_CLOCK_GETTIME,
    PACK_GETRANDOM,
    PACK_READ, /* it matters only in a process that has opened a source of random bytes */
    PACK_UNAME,
    PACK_AFFINITY,
    PACK_GROUPS,
    PACK_REFUSE, /* it would hide the files that the command uses, and programs do without it */

    /* Only a replay has these. */
    PACK_SET_ID, /* setuid and the like */
    PACK_SET_GROUPS,
    PACK_FUTEX,    /* PACK_DEADLINE, for some of its operations */
    PACK_DEADLINE, /* `argument` points to a time that may be by the command's clock */
};

#define PACK_FIRST_OF_REPLAYS PACK_SET_ID

struct pack_rule {
    enum pack_action action;
    uint8_t argument; /* ARG1 or the like */
    uint8_t flags;    /* the argument that has TIMER_ABSTIME, if the time need not be absolute */
    uint8_t offset;   /* of the struct timespec in what `argument` points to */

    /* Only in a replay, and besides the action. */
    uint8_t status; /* the argument that points to a struct stat or, with `is_statx`, a struct statx */
    bool is_statx;
    uint8_t owner; /* of a chown, the argument with the user; the group is in the next */
};

/* `index` is that of the call's rule. */
struct pack_rule pack_rule_of(unsigned index, bool replays);
/* Whether the filter must stop the call for the pack's sake: always, or for some arguments. */
bool pack_rule_stops(const struct pack_rule *rule);
