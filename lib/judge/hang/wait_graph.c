/*
 * The wait-for graph has a node for each thread and one for each process.
 *
 * A thread has an edge to the owner of its lock, or to each process that holds the other end of its object.
 * Which thread of a process should act is not known, so a process has edges to all of those that say the most
 * about it (enum standing). An idle thread pool therefore hides no cycle.
 */
#include "judge/hang/wait_graph.h"

#include "base/units.h"
#include "judge/hang/frames.h"

/* A shorter sleep is more likely a pause in a polling loop or a background timer. */
#define LONG_SLEEP (5 * SECOND)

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

void wait_graph_cleanup(struct wait_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->nodes[i].edges.at);
        free(graph->nodes[i].waiters.at);
        free(graph->nodes[i].children.at);
    }
    free(graph->nodes);
    free(graph->order.at);
}

bool node_is_thread(const struct wait_graph *graph, size_t node)
{
    return node < graph->dump->threads.count;
}

size_t node_of_process(const struct wait_graph *graph, uint64_t pid)
{
    const struct dumped_process *process = thread_dump_process(graph->dump, pid);
    return process ? graph->dump->threads.count + (size_t)(process - graph->dump->processes.at) : NO_NODE;
}

const struct dumped_process *process_of_node(const struct wait_graph *graph, size_t node)
{
    const struct thread_dump *dump = graph->dump;
    return &dump->processes.at[node_is_thread(graph, node) ? dump->threads.at[node].process
                                                           : node - dump->threads.count];
}

/* Weights. */

unsigned blocker_weight(const struct event *object)
{
    return weights_by_blocker[blocker_kind_of(object->blocked.kind)];
}

const struct event *heaviest_blocker(const struct dumped_thread *thread)
{
    const struct event *heaviest = NULL;

    vec_each(object, &thread->objects)
        if (!heaviest || blocker_weight(*object) > blocker_weight(heaviest))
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
    const struct event *object = heaviest_blocker(thread);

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
        return blocker_weight(object) == WEIGHT_FUTEX ? futex_weight(model, thread) : blocker_weight(object);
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
    size_t own_process = node_of_process(graph, process_of_node(graph, thread)->pid);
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

    return node->edges.count && node_is_thread(graph, node->edges.at[0].to) &&
           blocker_weight(node->edges.at[0].object) == WEIGHT_LOCK;
}

/* The owner of a lock is reached through the thread that waits for it, so that the chain shows the lock. */
static bool is_reached_through_sibling(const struct wait_graph *graph, size_t thread)
{
    if (waits_for_owned_lock(graph, thread))
        return false;

    vec_each(waiter, &graph->nodes[thread].waiters)
        if (node_is_thread(graph, *waiter) && waits_for_owned_lock(graph, *waiter) &&
            process_of_node(graph, *waiter) == process_of_node(graph, thread))
            return true;
    return false;
}

static void add_process(struct wait_graph *graph, size_t index)
{
    const struct dumped_process *process = process_of_node(graph, index);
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

void wait_graph_build(struct wait_graph *graph)
{
    const struct thread_dump *dump = graph->dump;

    graph->count = dump->threads.count + dump->processes.count;
    graph->nodes = xcalloc(graph->count, sizeof(*graph->nodes));

    for (size_t i = dump->threads.count; i < graph->count; i++) {
        const struct thread_fields *facts = dumped_process_facts(dump, process_of_node(graph, i));
        size_t parent = node_of_process(graph, facts->ppid);

        if (parent != NO_NODE && !facts->outside &&
            !dumped_process_facts(dump, process_of_node(graph, parent))->outside)
            vec_push(&graph->nodes[parent].children, i);
    }
    for (size_t i = 0; i < dump->threads.count; i++)
        add_thread(graph, i);
    for (size_t i = dump->threads.count; i < graph->count; i++)
        add_process(graph, i);
}
