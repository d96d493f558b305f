/* The host's processes during one interval, and the identity, load, death and oom events about them. */
#pragma once

#include "base/map.h"
#include "bpf/watch.h"
#include "evidence/stream/event.h"

struct watched_process {
    struct thread_report sum; /* the counters of all its threads, and the latest value of each other field */
    struct tcp_counters tcp;
    uint64_t ended;      /* the short-lived descendants whose counters were added to `sum` */
    uint64_t unaccepted; /* the connections in its accept queue, while the host drops others */

    uint64_t reported_resident, reported_fds; /* as its last load event had them */
    char *cgroup;                             /* NULL until it has had an identity event */
    bool identity_changed;                    /* since that event */
    bool active;                              /* it has had a report since the levels were last sampled */
};

struct process_table {
    const char *host;
    struct sink *sink;
    struct map processes; /* of struct watched_process, by pid */
    struct map cgroups;   /* the set of the cgroups of the processes in this interval's load events */
    int64_t time;         /* of the interval's events */
    int64_t waited;       /* the time that threads that are not niced spent on run queues in this interval */
    unsigned deaths;      /* in this interval */
    int result;           /* -1 once the sink has refused an event */
};

void process_table_add(struct process_table *table, const struct thread_report *report);
/* Reads a process from /proc if it is not in the table yet. NULL if there is no such process. */
struct watched_process *process_table_get(struct process_table *table, uint32_t pid);
/* Ends the interval. With `sample_levels`, it also looks for changes in memory and descriptors. */
int process_table_report(struct process_table *table, int64_t interval, bool sample_levels);
/* Forgets what has been reported, so that a stream that begins here can be read alone. */
void process_table_reset(struct process_table *table);
void process_table_cleanup(struct process_table *table);
