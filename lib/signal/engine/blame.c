/*
 * Finds the culprit and the victims of a signal.
 *
 * The process with the highest rate is often the wrong answer: in a parallel build it is one compiler of
 * many, and the culprit is make. So blame() gives each process a weight, sums the weights up the process
 * tree, and then walks down from the root, always to the heaviest child. It stops at a process that outweighs
 * that child's subtree by itself, whose load is spread over several children of one name, or whose heaviest
 * child has exited.
 */
#include "signal/engine/host.h"

#include "base/path.h"

/* It also ends the walks if damaged input makes processes each other's parents. */
#define DEPTH_LIMIT 64

/* What a process has long been doing did not cause a new problem, so most of its usual rate is subtracted. */
#define USUAL_RATE_DISCOUNT 0.8

/* A child is a worker if it has the heaviest child's name and at least this fraction of its weight. */
#define WORKER_FRACTION 0.25
/* So many workers make their parent the culprit. Fewer do if they were forked without an exec. */
#define POOL_SIZE 3
#define FORKED_POOL_SIZE 2

#define VICTIM_LIMIT 5
/* A victim must have at least one part in so many of the worst victim's rate. */
#define VICTIM_RATIO 20

/* A process that has weight, or that has a descendant which does. */
struct blame_node {
    const struct host_process *process; /* NULL for the root */
    double own_weight, subtree_weight;
    struct blame_node *parent, *heaviest_child;
    unsigned worker_count;
};

struct blame_tree {
    struct map nodes; /* by pid */
    struct blame_node root;
};

/* Returns NULL for init and kthreadd: they are the ancestors of everything, so blaming them says nothing. */
static const struct host_process *parent_of(const struct host *host, const struct host_process *process)
{
    const struct identity_fields *identity = host_process_identity(process);
    if (identity->ppid <= 1)
        return NULL;

    const struct host_process *parent = host_find_process(host, identity->ppid);
    if (!parent || parent == process || host_process_identity(parent)->kernel)
        return NULL;

    bool pid_reused = host_process_identity(parent)->started > identity->started;
    return pid_reused ? NULL : parent;
}

static bool is_eligible(const struct host_process *process, const char *cgroup)
{
    const struct identity_fields *identity = host_process_identity(process);

    return !identity->kernel && (!cgroup || path_below(identity->cgroup, cgroup));
}

static double weight_of(const struct host_process *process, enum process_metric metric, double target_rate)
{
    double rate = process->recent[metric];

    if (target_rate > 0) {
        double similarity = MIN(rate, target_rate) / MAX(rate, target_rate);

        return similarity * similarity;
    }
    return MAX(rate - USUAL_RATE_DISCOUNT * process->usual[metric], 0);
}

static struct blame_node *find_or_add_node(struct blame_tree *tree, const struct host_process *process)
{
    struct blame_node *node = map_make(&tree->nodes, KEY(process->identity->pid), sizeof(*node));

    node->process = process;
    return node;
}

static bool have_same_name(const struct blame_node *a, const struct blame_node *b)
{
    return streq(host_process_identity(a->process)->name, host_process_identity(b->process)->name);
}

/* Adds the weight to the process and to all of its ancestors. */
static void add_weight(struct blame_tree *tree, const struct host *host, const struct host_process *process,
                       double weight)
{
    struct blame_node *node = find_or_add_node(tree, process);

    node->own_weight = weight;
    tree->root.subtree_weight += weight;

    for (int depth = 0; node != &tree->root && depth < DEPTH_LIMIT; depth++) {
        const struct host_process *parent = parent_of(host, node->process);

        node->subtree_weight += weight;
        node->parent = parent ? find_or_add_node(tree, parent) : &tree->root;
        node = node->parent;
    }
}

static void find_heaviest_children(struct blame_tree *tree)
{
    map_each(entry, &tree->nodes) {
        struct blame_node *node = entry->value;
        struct blame_node *parent = node->parent;

        if (!parent)
            continue;
        if (!parent->heaviest_child || node->subtree_weight > parent->heaviest_child->subtree_weight)
            parent->heaviest_child = node;
    }
}

static void count_workers(struct blame_tree *tree)
{
    map_each(entry, &tree->nodes) {
        const struct blame_node *node = entry->value;
        const struct blame_node *heaviest = node->parent ? node->parent->heaviest_child : NULL;

        if (heaviest && node->subtree_weight >= heaviest->subtree_weight * WORKER_FRACTION &&
            have_same_name(node, heaviest))
            node->parent->worker_count++;
    }
}

static bool has_worker_pool(const struct blame_node *node)
{
    bool forked_without_exec = have_same_name(node, node->heaviest_child);

    return node->worker_count >= (forked_without_exec ? FORKED_POOL_SIZE : POOL_SIZE);
}

static const struct blame_node *descend_to_culprit(const struct blame_node *node)
{
    for (int depth = 0; node->heaviest_child && depth < DEPTH_LIMIT; depth++) {
        const struct blame_node *child = node->heaviest_child;

        if (node->own_weight >= child->subtree_weight || has_worker_pool(node) || child->process->gone_at)
            break;
        node = child;
    }
    return node;
}

struct suspect blame(const struct host *host, enum process_metric metric, const char *cgroup,
                     double target_rate)
{
    struct blame_tree tree = {0};
    struct suspect suspect = {0};

    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;
        double weight = is_eligible(process, cgroup) ? weight_of(process, metric, target_rate) : 0;

        if (weight > 0)
            add_weight(&tree, host, process, weight);
    }
    find_heaviest_children(&tree);
    count_workers(&tree);

    if (tree.root.heaviest_child) {
        const struct blame_node *culprit = descend_to_culprit(tree.root.heaviest_child);

        suspect.process = culprit->process;
        suspect.share = (unsigned)(100 * culprit->subtree_weight / tree.root.subtree_weight + 0.5);
    }

    map_cleanup(&tree.nodes);
    return suspect;
}

bool descends_from(const struct host *host, const struct host_process *process,
                   const struct host_process *ancestor)
{
    for (int depth = 0; process && process != ancestor && depth < DEPTH_LIMIT; depth++)
        process = parent_of(host, process);

    return process && process == ancestor;
}

void add_victim(struct buf *list, const struct host_process *process)
{
    buf_printf(list, "%u ", process->identity->pid);
    buf_item(list, host_process_identity(process)->name);
}

/* An insertion sort, with the highest rate first. The extra slot takes the one that drops out. */
static void rank_victim(const struct host_process *worst[VICTIM_LIMIT + 1],
                        const struct host_process *process, enum process_metric metric)
{
    size_t rank = VICTIM_LIMIT;

    while (rank && (!worst[rank - 1] || worst[rank - 1]->recent[metric] < process->recent[metric])) {
        worst[rank] = worst[rank - 1];
        rank--;
    }
    worst[rank] = process;
}

void list_victims(const struct host *host, enum process_metric metric, const struct host_process *culprit,
                  const char *cgroup, struct buf *list)
{
    const struct host_process *worst[VICTIM_LIMIT + 1] = {0};

    map_each(entry, &host->processes) {
        const struct host_process *process = entry->value;

        if (process->recent[metric] >= 1 && !process->gone_at && is_eligible(process, cgroup) &&
            !descends_from(host, process, culprit))
            rank_victim(worst, process, metric);
    }

    for (size_t i = 0; i < VICTIM_LIMIT && worst[i]; i++) {
        if (worst[i]->recent[metric] < worst[0]->recent[metric] / VICTIM_RATIO)
            break;
        add_victim(list, worst[i]);
    }
}
