/*
 * A stage between the tracker and the timeline.
 *
 * The recorder reports what the kernel did, and knows no particular program. A caller that does know one,
 * such as a sandbox whose set-up should not count as the work of the command inside it, supplies a stage. A
 * stage can add events and put one event in the place of another, but it cannot remove one.
 *
 * Every function is called on the thread that drains the collector, and none may be NULL.
 */
#pragma once

#include "evidence/stream/event.h"

struct record_stage {
    /* Sees every event in the order in which it was recorded. Returns `event`, or another to store in its
     * place, which must last until the next call. */
    const struct event *(*take)(struct record_stage *stage, const struct event *event);

    /*
     * Comes before the last events of a process: its crash, the core file that the kernel writes, its exit.
     */
    void (*process_ended)(struct record_stage *stage, uint32_t pid);

    /* For a stat, an access or an exec that finds no file. Following the links in its path has a cost. So
     * `path_missing` is called only for a process for which `wants_missing_paths` is true. `cause` has the
     * call's pid, tid and time, and the type EVENT_EXEC if it was an exec. */
    bool (*wants_missing_paths)(struct record_stage *stage, uint32_t pid);
    void (*path_missing)(struct record_stage *stage, const struct event *cause, const char *path,
                         uint64_t error);

    /* Gives the address that the kernel assigned to a bound socket or a datagram socket. Events lack it. */
    void (*local_address)(struct record_stage *stage, uint32_t pid, const char *address);

    /* Whether the mounts that this process makes are known to show each file under the path that it already
     * has. The strace backend then takes its paths as they stand, and does not model its mounts. */
    bool (*mounts_keep_paths)(struct record_stage *stage, uint32_t pid);

    void (*release)(struct record_stage *stage);
};

/* Makes a stage that adds its own events to `sink`. `translates_mounts` says that the backend translates the
 * paths of other mount namespaces, and so puts PRIVATE_MARK before those that exist only there. */
typedef struct record_stage *record_stage_maker(struct sink *sink, bool translates_mounts);
