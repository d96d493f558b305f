/*
 * The wait-for graph has a node for each thread and one for each process.
 *
 * A thread has an edge to the owner of its lock, or to each process that holds the other end of its object.
 * Which thread of a process should act is not known, so a process has edges to all of those that say the most
 * about it (enum standing). An idle thread pool therefore hides no cycle.
 *
 * The search starts at the command. It ends at a thread that waits for nobody who is known, or in a cycle
 * that has no way out. A cycle that has one is no cause: the idle workers of a pool and their parent wait for
 * each other, while the worker that matters is stuck on something else. Of all the ends, the one with the
 * most weight is the cause. Everything here takes time in proportion to the number of edges.
 */
#include "judge/hang/wait_chain.h"

#include "base/units.h"
#include "judge/hang/frames.h"

#define NO_NODE SIZE_MAX
/* A shorter sleep is more likely a pause in a polling loop or a background timer. */
#define LONG_SLEEP (5 * SECOND)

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

static const enum cause_weight weights_by_blocker[] = {
    [BLOCKER_KIND_NONE] = WEIGHT_IDLE,        [BLOCKER_KIND_CHILD] = WEIGHT_IDLE,
    [BLOCKER_KIND_EMPTY_PIPE] = WEIGHT_PIPE,  [BLOCKER_KIND_FULL_PIPE] = WEIGHT_PEER,
    [BLOCKER_KIND_FIFO_READER] = WEIGHT_LOCK, [BLOCKER_KIND_FIFO_WRITER] = WEIGHT_LOCK,
    [BLOCKER_KIND_RECEIVE] = WEIGHT_PEER,     [BLOCKER_KIND_SEND] = WEIGHT_PEER,
    [BLOCKER_KIND_CONNECT] = WEIGHT_PEER,     [BLOCKER_KIND_UNACCEPTED] = WEIGHT_PEER,
    [BLOCKER_KIND_LISTEN] = WEIGHT_LISTENING, [BLOCKER_KIND_TERMINAL] = WEIGHT_PEER,
    [BLOCKER_KIND_FILE] = WEIGHT_LISTENING,   [BLOCKER_KIND_FILE_LOCK] = WEIGHT_LOCK,
    [BLOCKER_KIND_IPC] = WEIGHT_PIPE,         [BLOCKER_KIND_MUTEX] = WEIGHT_LOCK,
    [BLOCKER_KIND_RWLOCK] = WEIGHT_LOCK,      [BLOCKER_KIND_JOIN] = WEIGHT_IDLE,
    [BLOCKER_KIND_FUTEX] = WEIGHT_FUTEX,      [BLOCKER_KIND_SHARED_FUTEX] = WEIGHT_LISTENING,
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

static void wait_graph_cleanup(struct wait_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->nodes[i].edges.at);
        free(graph->nodes[i].waiters.at);
        free(graph->nodes[i].children.at);
    }
    free(graph->nodes);
    free(graph->order.at);
}

static bool is_thread(const struct wait_graph *graph, size_t node)
{
    return node < graph->dump->threads.count;
}

static size_t node_of_process(const struct wait_graph *graph, uint64_t pid)
{
    const struct dumped_process *process = thread_dump_process(graph->dump, pid);
    return process ? graph->dump->threads.count + (size_t)(process - graph->dump->processes.at) : NO_NODE;
}

static const struct dumped_process *process_at(const struct wait_graph *graph, size_t node)
{
    const struct thread_dump *dump = graph->dump;
    return &dump->processes
                .at[is_thread(graph, node) ? dump->threads.at[node].process : node - dump->threads.count];
}

/* Weights. */

static unsigned object_weight(const struct event *object)
{
    return weights_by_blocker[blocker_kind_of(object->blocked.kind)];
}

static const struct event *heaviest_object(const struct dumped_thread *thread)
{
    const struct event *heaviest = NULL;

    vec_each(object, &thread->objects)
        if (!heaviest || object_weight(*object) > object_weight(heaviest))
            heaviest = *object;
    return heaviest;
}

static unsigned futex_weight(const struct model *model, const struct dumped_thread *thread)
{
    if (frames_wait_for_lock(thread))
        return WEIGHT_OWNERLESS_LOCK;
    if (thread->event->thread.limit)
        return WEIGHT_IDLE;
    return frames_have_own_code(model, thread) ? WEIGHT_FUTEX : WEIGHT_PARKED;
}

static unsigned plain_weight(const struct model *model, const struct dumped_thread *thread)
{
    const struct thread_fields *facts = &thread->event->thread;
    const struct event *object = heaviest_object(thread);

    switch (thread_status_of(facts->state)) {
    case THREAD_STATUS_RUNNING:
        /* A run that has stalled is not busy, so a thread of it only happens to be awake. */
        return streq(model->thread_dump.snapshot->snapshot.trigger, "stall") ? WEIGHT_IDLE : WEIGHT_RUNNING;
    case THREAD_STATUS_STOPPED:
    case THREAD_STATUS_TRACED:
    case THREAD_STATUS_UNINTERRUPTIBLE:
        return WEIGHT_STOPPED;
    default:
        break;
    }

    /* A file that is polled is an idle device. Any other wait for a file may be for a stuck file system. */
    if (object && blocker_kind_of(object->blocked.kind) == BLOCKER_KIND_FILE &&
        *object->blocked.object == '/' && !strstr(facts->call, "poll") && !strstr(facts->call, "select"))
        return WEIGHT_PEER;
    if (object)
        return object_weight(object) == WEIGHT_FUTEX ? futex_weight(model, thread) : object_weight(object);
    if (!facts->limit)
        return WEIGHT_IDLE;
    return facts->limit >= LONG_SLEEP && strstr(facts->call, "sleep") ? WEIGHT_SLEEPING : WEIGHT_POLLING;
}

/* Building. */

static void add_edge(struct wait_graph *graph, size_t from, size_t to, const struct event *object)
{
    if (to == NO_NODE)
        return;

    vec_push(&graph->nodes[from].edges, (struct wait_edge){.from = from, .to = to, .object = object});
    vec_push(&graph->nodes[to].waiters, from);
}

static void add_edges_to_children(struct wait_graph *graph, size_t thread, size_t process)
{
    vec_each(child, &graph->nodes[process].children)
        add_edge(graph, thread, *child, NULL);
}

/* A shell waits for any child, but mostly it wants the latest, and the earlier ones are in the background. */
static size_t foreground_child(const struct wait_graph *graph, const struct event *object)
{
    const struct map *by_pid = &graph->model->commands.by_pid;
    const struct process *parent = map_get(by_pid, KEY(object->pid)), *latest = NULL;
    if (blocker_kind_of(object->blocked.kind) != BLOCKER_KIND_CHILD || !parent || !parent->shell)
        return NO_NODE;

    list_each(holder, object->blocked.holders) {
        uint32_t pid = (uint32_t)strtoul(holder, NULL, 10);
        const struct process *child = map_get(by_pid, KEY(pid));

        if (child && (!latest || child->began >= latest->began))
            latest = child;
    }
    return latest ? node_of_process(graph, latest->pid) : NO_NODE;
}

/* A process that has the other end itself waits for itself only if nobody else has it. */
static void add_object_edges(struct wait_graph *graph, size_t thread, const struct event *object)
{
    const struct dumped_thread *owner = thread_dump_thread(graph->dump, object->blocked.owner);
    size_t own_process = node_of_process(graph, process_at(graph, thread)->pid);
    size_t before = graph->nodes[thread].edges.count;
    bool holds_it = false;

    if (owner && object->blocked.holders.size) {
        add_edge(graph, thread, (size_t)(owner - graph->dump->threads.at), object);
        return;
    }

    size_t foreground = foreground_child(graph, object);
    if (foreground != NO_NODE) {
        add_edge(graph, thread, foreground, object);
        return;
    }

    list_each(holder, object->blocked.holders) {
        size_t node = node_of_process(graph, strtoull(holder, NULL, 10));

        if (node == own_process)
            holds_it = true;
        else
            add_edge(graph, thread, node, object);
    }
    if (holds_it && graph->nodes[thread].edges.count == before)
        add_edge(graph, thread, own_process, object);
}

static void add_thread(struct wait_graph *graph, size_t index)
{
    const struct dumped_thread *thread = &graph->dump->threads.at[index];
    struct wait_node *node = &graph->nodes[index];
    unsigned weight = plain_weight(graph->model, thread);
    bool has_own_code = frames_have_own_code(graph->model, thread);

    /* A library that sleeps may well be polling for a child. */
    bool polls_by_itself = weight == WEIGHT_POLLING && frames_depth_of_own_code(graph->model, thread) == 0;

    vec_each(object, &thread->objects)
        add_object_edges(graph, index, *object);

    /* A thread that joins another only passes the question on. */
    bool only_joins =
        thread->objects.count && blocker_kind_of(thread->objects.at[0]->blocked.kind) == BLOCKER_KIND_JOIN;
    if ((node->edges.count && !only_joins) || weight >= WEIGHT_TELLING)
        node->standing = STANDING_ACTIVE;
    else if ((has_own_code && (weight == WEIGHT_FUTEX || only_joins)) || polls_by_itself)
        node->standing = STANDING_OWN_CODE;

    node->weight =
        weight + (has_own_code ? WEIGHT_OWN_CODE : 0) + (thread->event->tid ? 0 : WEIGHT_FIRST_THREAD);
}

static bool waits_for_owned_lock(const struct wait_graph *graph, size_t thread)
{
    const struct wait_node *node = &graph->nodes[thread];

    return node->edges.count && is_thread(graph, node->edges.at[0].to) &&
           object_weight(node->edges.at[0].object) == WEIGHT_LOCK;
}

/* The owner of a lock is reached through the thread that waits for it, so that the chain shows the lock. */
static bool is_reached_through_sibling(const struct wait_graph *graph, size_t thread)
{
    if (waits_for_owned_lock(graph, thread))
        return false;

    vec_each(waiter, &graph->nodes[thread].waiters)
        if (is_thread(graph, *waiter) && waits_for_owned_lock(graph, *waiter) &&
            process_at(graph, *waiter) == process_at(graph, thread))
            return true;
    return false;
}

static void add_process(struct wait_graph *graph, size_t index)
{
    const struct dumped_process *process = process_at(graph, index);
    enum standing highest = STANDING_IDLE;
    size_t heaviest = process->threads.at[0];

    vec_each(thread, &process->threads) {
        highest = MAX(highest, graph->nodes[*thread].standing);
        if (graph->nodes[*thread].weight > graph->nodes[heaviest].weight)
            heaviest = *thread;
    }

    if (highest == STANDING_IDLE) {
        add_edge(graph, index, heaviest, NULL);
        add_edges_to_children(graph, heaviest, index);
        return;
    }
    vec_each(thread, &process->threads)
        if (graph->nodes[*thread].standing == highest && !is_reached_through_sibling(graph, *thread))
            add_edge(graph, index, *thread, NULL);
    if (!graph->nodes[index].edges.count)
        add_edge(graph, index, heaviest, NULL);
}

static void build(struct wait_graph *graph)
{
    const struct thread_dump *dump = graph->dump;

    graph->count = dump->threads.count + dump->processes.count;
    graph->nodes = xcalloc(graph->count, sizeof(*graph->nodes));

    for (size_t i = dump->threads.count; i < graph->count; i++) {
        const struct thread_fields *facts = dumped_process_facts(dump, process_at(graph, i));
        size_t parent = node_of_process(graph, facts->ppid);

        if (parent != NO_NODE && !facts->outside &&
            !dumped_process_facts(dump, process_at(graph, parent))->outside)
            vec_push(&graph->nodes[parent].children, i);
    }
    for (size_t i = 0; i < dump->threads.count; i++)
        add_thread(graph, i);
    for (size_t i = dump->threads.count; i < graph->count; i++)
        add_process(graph, i);
}

/* Searching. */

static void reach(struct wait_graph *graph, size_t index, const struct wait_edge *arrival)
{
    struct wait_node *node = &graph->nodes[index];
    if (node->reached)
        return;

    node->reached = true;
    node->arrival = arrival;
    if (arrival)
        node->path_weight = graph->nodes[arrival->from].path_weight;
    if (arrival && arrival->object && object_weight(arrival->object) >= WEIGHT_TELLING)
        node->path_weight = object_weight(arrival->object);
    vec_push(&graph->order, index);
}

/* Without the command, the search starts at each of the run's processes whose parent is not one of them. */
static void reach_all(struct wait_graph *graph)
{
    size_t command = graph->model->run ? node_of_process(graph, graph->model->run->pid) : NO_NODE;

    if (command != NO_NODE)
        reach(graph, command, NULL);
    for (size_t i = graph->dump->threads.count; command == NO_NODE && i < graph->count; i++) {
        const struct thread_fields *facts = dumped_process_facts(graph->dump, process_at(graph, i));
        const struct dumped_process *parent = thread_dump_process(graph->dump, facts->ppid);

        if (!facts->outside && (!parent || dumped_process_facts(graph->dump, parent)->outside))
            reach(graph, i, NULL);
    }

    for (size_t i = 0; i < graph->order.count; i++)
        vec_each(edge, &graph->nodes[graph->order.at[i]].edges)
            reach(graph, edge->to, edge);
}

static void mark_ways_out(struct wait_graph *graph)
{
    VEC(size_t) marked = {0};

    for (size_t i = 0; i < graph->count; i++) {
        graph->nodes[i].has_way_out = !graph->nodes[i].edges.count;
        if (graph->nodes[i].has_way_out)
            vec_push(&marked, i);
    }

    for (size_t i = 0; i < marked.count; i++) {
        vec_each(waiter, &graph->nodes[marked.at[i]].waiters) {
            if (!graph->nodes[*waiter].has_way_out)
                vec_push(&marked, *waiter);
            graph->nodes[*waiter].has_way_out = true;
        }
    }
    free(marked.at);
}

/* In a part of the graph that has no way out, following each node's first edge must lead into a cycle. */
static size_t next_in_cycle(const struct wait_graph *graph, size_t node)
{
    return graph->nodes[node].edges.at[0].to;
}

/* Returns a node of the cycle, or NO_NODE if an earlier walk has found it. */
static size_t walk_to_cycle(struct wait_graph *graph, size_t start)
{
    size_t node = start;

    for (; !graph->nodes[node].walk; node = next_in_cycle(graph, node))
        graph->nodes[node].walk = start + 1;
    return graph->nodes[node].walk == start + 1 ? node : NO_NODE;
}

static bool cycle_is_certain(const struct wait_graph *graph, size_t start)
{
    size_t node = start;

    do {
        const struct event *object = graph->nodes[node].edges.at[0].object;

        if (!is_thread(graph, node) && process_at(graph, node)->threads.count > 1)
            return false;
        if (is_thread(graph, node) &&
            (!object || object->blocked.guessed || graph->dump->threads.at[node].event->thread.limit))
            return false;
        node = next_in_cycle(graph, node);
    } while (node != start);
    return true;
}

/* Of ends with equal weight, the farthest wins, and of those the youngest. */
static size_t choose_cause(struct wait_graph *graph, struct wait_chain *chain)
{
    size_t cause = NO_NODE;
    unsigned most = 0;

    vec_each(index, &graph->order) {
        const struct wait_node *node = &graph->nodes[*index];
        size_t end = node->edges.count ? NO_NODE : *index;
        unsigned weight = MAX(node->weight, node->path_weight + node->weight / WEIGHT_IDLE);

        if (!node->has_way_out)
            end = walk_to_cycle(graph, *index);
        if (end == NO_NODE)
            continue;

        bool is_certain = !node->has_way_out && cycle_is_certain(graph, end);
        if (!node->has_way_out)
            weight = is_certain ? WEIGHT_CERTAIN_CYCLE : WEIGHT_PROBABLE_CYCLE;
        if (weight < most)
            continue;

        cause = end;
        most = weight;
        chain->is_cycle = !node->has_way_out;
        chain->is_certain = is_certain;
    }
    return cause;
}

static bool cycle_is_idle(const struct wait_graph *graph, size_t start)
{
    size_t node = start;

    do {
        const struct event *object = graph->nodes[node].edges.at[0].object;
        enum blocker_kind kind = object ? blocker_kind_of(object->blocked.kind) : BLOCKER_KIND_RECEIVE;

        if (kind != BLOCKER_KIND_EMPTY_PIPE && kind != BLOCKER_KIND_RECEIVE)
            return false;
        node = next_in_cycle(graph, node);
    } while (node != start);
    return true;
}

/* A program and its idle helper always wait for each other's input. If another thread of theirs is in the
 * user's own code, that is the cause, and this returns it. */
static size_t leave_idle_cycle(struct wait_graph *graph, size_t start)
{
    size_t node = start;

    do {
        for (size_t i = 0; !is_thread(graph, node) && i < process_at(graph, node)->threads.count; i++) {
            size_t thread = process_at(graph, node)->threads.at[i];
            if (graph->nodes[thread].standing != STANDING_OWN_CODE || graph->nodes[thread].reached ||
                graph->nodes[thread].edges.count)
                continue;

            graph->detour = (struct wait_edge){.from = node, .to = thread};
            graph->nodes[thread].arrival = &graph->detour;
            return thread;
        }
        node = next_in_cycle(graph, node);
    } while (node != start);
    return NO_NODE;
}

/* The chain. */

static void add_link(struct wait_chain *chain, const struct wait_graph *graph, const struct wait_edge *edge)
{
    if (is_thread(graph, edge->from))
        vec_push(&chain->links, (struct chain_link){.thread = &graph->dump->threads.at[edge->from],
                                                    .object = edge->object,
                                                    .holder = process_at(graph, edge->to)});
}

/* Adds the way to `end`, as far as the first node that is in `stops`. Returns the node that it came to. */
static size_t add_way_to(struct wait_chain *chain, const struct wait_graph *graph, size_t end,
                         const bool *stops)
{
    VEC(const struct wait_edge *) backwards = {0};
    size_t reached = end;

    for (const struct wait_edge *edge = graph->nodes[end].arrival; edge;
         edge = graph->nodes[edge->from].arrival)
        vec_push(&backwards, edge);

    for (size_t i = backwards.count; i--;) {
        if (stops[backwards.at[i]->from]) {
            reached = backwards.at[i]->from;
            break;
        }
        add_link(chain, graph, backwards.at[i]);
    }
    free(backwards.at);
    return reached;
}

static void add_links(struct wait_chain *chain, const struct wait_graph *graph, size_t cause)
{
    AUTO_FREE bool *in_cycle = xcalloc(graph->count, sizeof(*in_cycle));

    for (size_t node = cause; chain->is_cycle && !in_cycle[node]; node = next_in_cycle(graph, node))
        in_cycle[node] = true;
    size_t entry = add_way_to(chain, graph, cause, in_cycle);

    if (!chain->is_cycle) {
        const struct dumped_thread *thread = &graph->dump->threads.at[cause];
        vec_push(&chain->links, (struct chain_link){.thread = thread, .object = heaviest_object(thread)});
        return;
    }

    chain->cycle_start = chain->links.count;
    size_t node = entry;
    do {
        add_link(chain, graph, &graph->nodes[node].edges.at[0]);
        node = next_in_cycle(graph, node);
    } while (node != entry);
}

void wait_chain_find(struct wait_chain *chain, const struct model *model)
{
    AUTO(wait_graph) struct wait_graph graph = {.model = model, .dump = &model->thread_dump};

    build(&graph);
    reach_all(&graph);
    mark_ways_out(&graph);

    size_t cause = choose_cause(&graph, chain);
    if (cause == NO_NODE)
        return;

    chain->is_idle = chain->is_cycle && !chain->is_certain && cycle_is_idle(&graph, cause);
    size_t other = chain->is_idle ? leave_idle_cycle(&graph, cause) : NO_NODE;
    if (other != NO_NODE) {
        cause = other;
        chain->is_cycle = chain->is_idle = false;
    }
    add_links(chain, &graph, cause);
}

void wait_chain_cleanup(struct wait_chain *chain)
{
    free(chain->links.at);
    *chain = (struct wait_chain){0};
}
