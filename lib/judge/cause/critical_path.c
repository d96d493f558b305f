/*
 * Finds the critical path by walking backwards from the end of the run.
 *
 * Whatever a parent does, such as starting a child or exiting, is taken to have been waiting for the child
 * that ended last before that. The path goes through that child back to its fork, and the question is asked
 * again there. In a parallel build, that child was either a prerequisite or the job that freed a slot. The
 * evidence does not have the build's rules, so this is the path of this run, and not the longest chain of
 * prerequisites. The time between such children is the parent's own.
 *
 * There are three exceptions:
 *
 * - A child that ran beside the parent's real work was not waited for; see is_bystander().
 * - A child can release its parent before it ends, by writing to a pipe. This is how cargo starts a crate as
 *   soon as rustc has written the metadata of its dependency; see find_notifier().
 * - The last process of a pipeline may only have waited for its neighbour; see find_bottleneck().
 *
 * Each process is entered at most once, and the children of one are sorted only then.
 */
#include "judge/cause/critical_path.h"

#include "base/units.h"

/* What follows an event within this time can be a reaction to it. */
#define REACTION_TIME (100 * MILLISECOND)
/* A parent that acts this soon after a child's end needs no other explanation. */
#define PROMPT_REACTION_TIME (20 * MILLISECOND)
/* How many of the children that were started last are searched for one that wrote to a pipe. */
#define NOTIFIER_LIMIT 256
/* How many processes on each side in a pipeline are searched for one that did more work. */
#define STAGE_LIMIT 32

/* process_node_upstream() or process_node_downstream(). */
typedef const struct process_node *(*pipeline_step)(const struct process_node *node);

/* A process that the walk is in. The time from `from` to `cursor` is still to be explained. */
struct visit {
    const struct process_node *node;
    int64_t from, cursor;
    VEC(const struct process_node *) by_end; /* the children that are left, the last to end at the back */
    size_t started;                          /* how many children began before the cursor */
    const struct process_node *bottleneck;   /* the child that is to be entered next, or NULL */
};

struct walk_state {
    bool entered;
    double descendants_work; /* the sum of work() over their lives */
};

struct walk {
    const struct process_tree *tree;
    struct walk_state *states; /* by the process's index */
    VEC(struct visit) stack;
    path_steps steps;
};

static struct walk_state *state_of(const struct walk *walk, const struct process_node *node)
{
    return &walk->states[node->process->index];
}

/* A wait for a child, a pipe, a thread or a signal is mostly a wait for other work of the run. */
static bool is_own_business(enum wait_kind kind)
{
    return kind == WAIT_KIND_PEER || kind == WAIT_KIND_LOCK || kind == WAIT_KIND_SLEEP ||
           kind == WAIT_KIND_TERMINAL || kind == WAIT_KIND_DISK;
}

/* The time in which the process is known to have run, or to have waited for something of its own. */
static double work(const struct process_node *node, int64_t from, int64_t to)
{
    double total = 0;

    vec_each(cpu, &node->activity->cpu)
        total += (double)stretch_share(cpu, from, to);
    vec_each(wait, &node->activity->waits)
        if (is_own_business(wait->kind))
            total += (double)stretch_share(wait, from, to);
    return total;
}

static bool was_busy(const struct process_node *node, int64_t from, int64_t to)
{
    return 2 * work(node, from, to) > (double)(to - from);
}

static bool mostly_waited_for_requests(const struct process_node *node)
{
    double total = 0;

    vec_each(wait, &node->activity->waits)
        if (wait->kind == WAIT_KIND_PIPE || wait->kind == WAIT_KIND_CLIENT)
            total += (double)wait->amount;
    return !node->children.count && 2 * total > (double)(node->ended - node->began);
}

static int by_end(const void *left, const void *right)
{
    const struct process_node *a = *(const struct process_node *const *)left;
    const struct process_node *b = *(const struct process_node *const *)right;

    return COMPARE(a->ended, b->ended) ?: COMPARE(a->position, b->position);
}

/* A parent that was killed may have been waiting for a child that outlived it. */
static int64_t end_within(const struct process_node *parent, const struct process_node *child)
{
    bool was_killed = parent->process && parent->process->exit && parent->process->exit->exit.signal;

    return was_killed ? MIN(child->ended, parent->ended) : child->ended;
}

static void enter(struct walk *walk, const struct process_node *node, int64_t from, int64_t to)
{
    struct visit visit = {.node = node, .from = from, .cursor = to, .started = node->children.count};

    if (node->process)
        state_of(walk, node)->entered = true;
    vec_each(child, &node->children)
        vec_push(&visit.by_end, *child);
    vec_sort(&visit.by_end, by_end);
    vec_push(&walk->stack, visit);
}

/* Gives the time from `from` to the cursor to the visit's own process. */
static void add_step(struct walk *walk, struct visit *visit, int64_t from)
{
    if (visit->node->process && from < visit->cursor)
        vec_push(&walk->steps, (struct path_step){.node = visit->node, .from = from, .to = visit->cursor});
    visit->cursor = from;
}

/* The child that ended last before the cursor, or NULL. */
static const struct process_node *latest_child(const struct walk *walk, struct visit *visit)
{
    for (; visit->by_end.count; visit->by_end.count--) {
        const struct process_node *child = visit->by_end.at[visit->by_end.count - 1];
        int64_t ended = end_within(visit->node, child);

        if (ended <= visit->from)
            return NULL;
        if (ended <= visit->cursor && child->began < ended && !state_of(walk, child)->entered)
            return child;
    }
    return NULL;
}

/*
 * Whether the child only ran beside what the parent really waited for. A server that is killed once its
 * client is done ends last, and so does a helper that reads a pipe until that is closed. `child` is the last
 * of `visit->by_end`.
 */
static bool is_bystander(const struct visit *visit, const struct process_node *child)
{
    bool in_pipeline = process_node_upstream(child) || process_node_downstream(child);
    bool was_dismissed = child->activity->killed || (!in_pipeline && mostly_waited_for_requests(child));
    int64_t dismissed = MIN(child->activity->killed ?: child->ended, child->ended);

    if (was_dismissed && visit->by_end.count > 1) {
        const struct process_node *other = visit->by_end.at[visit->by_end.count - 2];
        if (other->ended > MAX(dismissed - REACTION_TIME, child->began))
            return true;
    }

    bool parent_went_on = visit->cursor - child->ended > REACTION_TIME;
    return (was_dismissed || parent_went_on || child->cut_short) &&
           was_busy(visit->node, child->began, child->ended);
}

/* The time of the child's last write before `limit` to a pipe that its parent made for it, or 0. */
static int64_t last_notice(const struct process_node *child, int64_t limit)
{
    const char *const *own = child->streams->given;
    const char *const *parents = child->parent->streams->given;
    int64_t latest = 0;

    if (own[STDOUT_FILENO] == parents[STDOUT_FILENO] || process_node_downstream(child))
        return 0;
    vec_each(time, &child->streams->captured_writes)
        if (*time <= limit && *time > child->began)
            latest = MAX(latest, *time);
    return latest;
}

/* Finds a child that was still running at the cursor, and wrote to its parent just before that and after
 * `*time`, which is then updated. */
static const struct process_node *find_notifier(const struct walk *walk, struct visit *visit, int64_t *time)
{
    const struct process_node *node = visit->node, *found = NULL;

    while (visit->started && node->children.at[visit->started - 1]->began >= visit->cursor)
        visit->started--;
    if (visit->cursor - *time <= PROMPT_REACTION_TIME)
        return NULL;

    int64_t latest = MAX(*time, visit->cursor - REACTION_TIME);
    for (size_t back = 1; back <= MIN(visit->started, NOTIFIER_LIMIT); back++) {
        const struct process_node *child = node->children.at[visit->started - back];
        if (child->ended <= visit->cursor || state_of(walk, child)->entered)
            continue;

        int64_t notice = last_notice(child, visit->cursor);
        if (notice > latest) {
            latest = notice;
            found = child;
        }
    }

    if (!found || was_busy(node, found->began, latest))
        return NULL;
    *time = latest;
    return found;
}

/* The work of descendants is not kept by time, so it counts as spread over the process's life. */
static double work_with_descendants(const struct walk *walk, const struct process_node *node, int64_t from,
                                    int64_t to)
{
    struct stretch descendants = {
        .from = node->began,
        .to = node->ended,
        .amount = (int64_t)MIN(state_of(walk, node)->descendants_work, (double)DURATION_CEILING),
    };

    return work(node, from, MIN(to, node->ended)) + (double)stretch_share(&descendants, from, to);
}

/*
 * Whether `child` did less than some process on one side of it in a pipeline, while it and its neighbour on
 * that side both ran. The neighbour may be a filter that was only waiting too. It may also end after `child`,
 * since many programs close their standard output before they exit.
 */
static bool was_held_up(const struct walk *walk, const struct process_node *child, pipeline_step next)
{
    const struct process_node *stage = next(child);
    if (!stage || state_of(walk, stage)->entered || stage->ended <= child->began)
        return false;

    int64_t from = child->began, to = MIN(stage->ended, child->ended);
    double own = work_with_descendants(walk, child, from, to);

    /* Evidence without waits shows no work for a neighbour that slept, but it does show an idle child. */
    if (walk->tree->model->covered & ASPECT_SAMPLES && 20 * own < (double)(to - from))
        return true;

    for (size_t distance = 0; stage && distance < STAGE_LIMIT; distance++, stage = next(stage))
        if (work_with_descendants(walk, stage, from, to) > own)
            return true;
    return false;
}

static const struct process_node *find_bottleneck(const struct walk *walk, const struct process_node *child)
{
    if (was_held_up(walk, child, process_node_upstream))
        return process_node_upstream(child);
    if (was_held_up(walk, child, process_node_downstream))
        return process_node_downstream(child);
    return NULL;
}

/* Returns the child for which the process was waiting at the cursor, and when that released it. */
static const struct process_node *awaited_child(const struct walk *walk, struct visit *visit,
                                                int64_t *released)
{
    if (visit->bottleneck) {
        *released = visit->cursor;
        return TAKE(visit->bottleneck);
    }

    const struct process_node *child = latest_child(walk, visit);
    while (child && is_bystander(visit, child)) {
        visit->by_end.count--;
        child = latest_child(walk, visit);
    }

    *released = child ? end_within(visit->node, child) : visit->from;
    return find_notifier(walk, visit, released) ?: child;
}

/* Explains some more of the innermost visit, or ends it. */
static void advance(struct walk *walk)
{
    struct visit *visit = &walk->stack.at[walk->stack.count - 1];
    int64_t released = visit->from;
    const struct process_node *child = NULL;

    if (visit->cursor > visit->from)
        child = awaited_child(walk, visit, &released);
    add_step(walk, visit, released);
    if (!child) {
        free(visit->by_end.at);
        walk->stack.count--;
        return;
    }

    visit->bottleneck = find_bottleneck(walk, child);
    int64_t from = visit->bottleneck ? visit->bottleneck->ended : child->began;
    visit->cursor = clamp_time(from, visit->from, released);
    enter(walk, child, visit->cursor, released);
}

static void walk_through(struct walk *walk, const struct process_node *node, int64_t from, int64_t to)
{
    enter(walk, node, from, to);
    while (walk->stack.count)
        advance(walk);
}

/* The recording waits for what the command leaves running. Returns the last of those to end, or NULL. */
static const struct process_node *last_survivor(const struct process_tree *tree)
{
    const struct process_node *command = process_tree_command(tree), *last = command;

    for (size_t i = 1; command && i < tree->count; i++)
        if (tree->nodes[i].ended > last->ended && tree->nodes[i].process->parent)
            last = &tree->nodes[i];
    return last == command ? NULL : last;
}

path_steps critical_path(const struct process_tree *tree)
{
    struct walk walk = {.tree = tree, .states = xcalloc(tree->count, sizeof(*walk.states))};

    for (size_t i = tree->count; i--;) {
        const struct process_node *node = &tree->nodes[i];
        if (node->parent->process)
            state_of(&walk, node->parent)->descendants_work +=
                walk.states[i].descendants_work + work(node, node->began, node->ended);
    }

    int64_t end = tree->top.ended;
    const struct process_node *survivor = last_survivor(tree);
    if (survivor) {
        end = process_tree_command(tree)->ended;
        walk_through(&walk, survivor, MAX(survivor->began, end), survivor->ended);
    }
    walk_through(&walk, &tree->top, tree->top.began, end);

    for (size_t i = 0; i < walk.steps.count / 2; i++) {
        struct path_step *mirror = &walk.steps.at[walk.steps.count - 1 - i];
        struct path_step step = walk.steps.at[i];

        walk.steps.at[i] = *mirror;
        *mirror = step;
    }
    free(walk.stack.at);
    free(walk.states);
    return walk.steps;
}
