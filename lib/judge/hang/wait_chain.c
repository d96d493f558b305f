/*
 * The search starts at the command. It ends at a thread that waits for nobody who is known, or in a cycle
 * that has no way out. A cycle that has one is no cause: the idle workers of a pool and their parent wait for
 * each other, while the worker that matters is stuck on something else. Of all the ends, the one with the
 * most weight is the cause. Everything here takes time in proportion to the number of edges.
 */
#include "judge/hang/wait_chain.h"

#include "judge/hang/wait_graph.h"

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
    if (arrival && arrival->object && blocker_weight(arrival->object) >= WEIGHT_TELLING)
        node->path_weight = blocker_weight(arrival->object);
    vec_push(&graph->order, index);
}

/* Without the command, the search starts at each of the run's processes whose parent is not one of them. */
static void reach_all(struct wait_graph *graph)
{
    size_t command = graph->model->run ? node_of_process(graph, graph->model->run->pid) : NO_NODE;

    if (command != NO_NODE)
        reach(graph, command, NULL);
    for (size_t i = graph->dump->threads.count; command == NO_NODE && i < graph->count; i++) {
        const struct thread_fields *facts = dumped_process_facts(graph->dump, process_of_node(graph, i));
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

        if (!node_is_thread(graph, node) && process_of_node(graph, node)->threads.count > 1)
            return false;
        if (node_is_thread(graph, node) &&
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
        for (size_t i = 0; !node_is_thread(graph, node) && i < process_of_node(graph, node)->threads.count;
             i++) {
            size_t thread = process_of_node(graph, node)->threads.at[i];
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
    if (node_is_thread(graph, edge->from))
        vec_push(&chain->links, (struct chain_link){.thread = &graph->dump->threads.at[edge->from],
                                                    .object = edge->object,
                                                    .holder = process_of_node(graph, edge->to)});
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
        vec_push(&chain->links, (struct chain_link){.thread = thread, .object = heaviest_blocker(thread)});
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

    wait_graph_build(&graph);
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
