/* The host's processes during one interval, from whichever source there is, and the events that they are
 * worth. */
#pragma once

#include "base/map.h"
#include "bpf/watch.h"
#include "evidence/stream/event.h"

struct subject {
    struct thread_report sum; /* its threads' tallies, and the latest of the rest */
    struct network_tallies network;
    uint64_t ended, unaccepted;
    uint64_t said_resident, said_fds;
    char *cgroup; /* NULL until its identity has been said */
    bool changed, stirred;
};

struct census {
    const char *host;
    struct sink *sink;
    struct map subjects; /* by pid */
    struct map cgroups;  /* those of the subjects in this interval's events */
    int64_t time, waited;
    unsigned deaths;
    int failure;
};

void census_add(struct census *census, const struct thread_report *report);
/* NULL if there is no such process. */
struct subject *census_subject(struct census *census, uint32_t pid);
/* Ends the interval. With `levels`, it also looks at memory and descriptors. */
int census_report(struct census *census, int64_t interval, bool levels);
/* Makes it say every identity again, for a reader that begins here. */
void census_repeat_identities(struct census *census);
void census_cleanup(struct census *census);
