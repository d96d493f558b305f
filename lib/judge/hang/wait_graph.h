/* Who waits for whom in a snapshot. wait_chain.c searches this graph, and keeps its marks in the nodes. */
#pragma once

#include "judge/model/model.h"

#define NO_NODE SIZE_MAX

/* How likely something is to be the cause. */
enum cause_weight {
    WEIGHT_FIRST_THREAD = 2, /* this and the next are added to the others */
    WEIGHT_OWN_CODE = 12,

    WEIGHT_IDLE = 10,
    WEIGHT_PARKED = 12, /* a thread of a library or runtime that has no work */
    WEIGHT_LISTENING = 20,
    WEIGHT_POLLING = 25,
    WEIGHT_FUTEX = 30,
    WEIGHT_TELLING = 40, /* from here on, a thread speaks for its process */
    WEIGHT_SLEEPING = 40,
    WEIGHT_OWNERLESS_LOCK = 45,
    WEIGHT_PIPE = 50,
    WEIGHT_PEER = 55,
    WEIGHT_PROBABLE_CYCLE = 70,
    WEIGHT_RUNNING = 70,
    WEIGHT_LOCK = 75,
    WEIGHT_STOPPED = 85,
    WEIGHT_CERTAIN_CYCLE = 200,
};

/* What a thread says about its process, from the least to the most. */
enum standing {
    STANDING_IDLE,     /* then the process is taken to wait for its children, if it has any */
    STANDING_OWN_CODE, /* the user's own code polls, or waits on a futex without a limit */
    STANDING_ACTIVE,   /* it waits for someone, or is a likely cause itself */
};

struct wait_edge {
    size_t from, to;
    const struct event *object; /* NULL for an edge from a process, or to a child that is only presumed */
};

struct wait_node {
    VEC(struct wait_edge) edges;
    VEC(size_t) waiters;  /* the nodes that have an edge to it */
    VEC(size_t) children; /* of a process */
    unsigned weight;      /* of a thread */
    enum standing standing;

    const struct wait_edge *arrival; /* the edge by which the search first came here; NULL at its start */
    unsigned path_weight;            /* that of the last object on the way that was no child or thread */
    bool reached, has_way_out;
    size_t walk; /* the node from which a search for a cycle came here, plus one */
};

struct wait_graph {
    const struct model *model;
    const struct thread_dump *dump;
    struct wait_node *nodes; /* the threads, and then the processes */
    size_t count;
    struct wait_edge detour; /* see leave_idle_cycle() */
    VEC(size_t) order;       /* those that were reached, nearest first */
};

/* Set `model` and `dump`, and zero the rest. */
void wait_graph_build(struct wait_graph *graph);
void wait_graph_cleanup(struct wait_graph *graph);

bool node_is_thread(const struct wait_graph *graph, size_t node);
/* NO_NODE if the snapshot lacks it. */
size_t node_of_process(const struct wait_graph *graph, uint64_t pid);
const struct dumped_process *process_of_node(const struct wait_graph *graph, size_t node);

/* These are for blocked events. The second returns NULL if the thread has none. */
unsigned blocker_weight(const struct event *object);
const struct event *heaviest_blocker(const struct dumped_thread *thread);
