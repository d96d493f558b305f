#include "judge/cause/process_tree.h"

#include "base/path.h"
#include "base/units.h"

/* A run that is told to stop has ended within this time, since SIGKILL follows SIGTERM. */
#define STOPPING_TIME (10 * SECOND)

static int64_t start_of_run(const struct model *model)
{
    int64_t start = model->earliest;

    if (model->run && model->run->run.attached)
        start = model->run->time;
    else if (model->commands.processes.count)
        start = model->commands.processes.at[0]->began;
    return clamp_time(start, 0, TIME_CEILING - DURATION_CEILING);
}

/* The `end` event itself is written later, when the collectors have been drained. */
static int64_t end_of_run(const struct model *model, int64_t start)
{
    int64_t end = start;
    bool all_exited = true;

    vec_each(process, &model->commands.processes) {
        if ((*process)->exit)
            end = MAX(end, (*process)->exit->time);
        else
            all_exited = false;
    }

    if (!all_exited && model->end)
        end = MAX(end, start + clamp_time(model->end->end.duration, 0, DURATION_CEILING));
    else if (!all_exited)
        end = MAX(end, model->latest);
    return MIN(end, start + DURATION_CEILING);
}

/* When the first process was told to end. The order in which they then die says nothing about the run. */
static int64_t moment_of_stop(const struct model *model, int64_t start, int64_t end)
{
    int64_t stop = end;

    vec_each(activity, &model->activity.by_process)
        if (activity->interrupted > MAX(start, end - STOPPING_TIME))
            stop = MIN(stop, activity->interrupted);
    return stop;
}

static void add_node(struct process_tree *tree, const struct process *process)
{
    struct process_node *node = &tree->nodes[process->index];
    struct process_node *parent = process->parent ? &tree->nodes[process->parent->index] : &tree->top;
    int64_t end = tree->top.ended;

    *node = (struct process_node){
        .process = process,
        .activity = activity_of(&tree->model->activity, process),
        .streams = redirections_of(&tree->model->redirections, process),
        .parent = parent,
        .position = parent->children.count,
        .depth = process->parent ? parent->depth + 1 : 0,
        .began = clamp_time(process->began, parent->began, end),
        .cut_short = !process->exit || (tree->stopped && process->exit->time >= end),
    };

    /* Without a fork, a process was there before its first event. */
    if (!process->parent && !process_tree_command(tree))
        node->began = parent->began;
    if (parent->children.count)
        node->began = MAX(node->began, parent->children.at[node->position - 1]->began);
    node->ended = process->exit ? clamp_time(process->exit->time, node->began, end) : end;
    if (process->began > end)
        node->cut_short = false;
    vec_push(&parent->children, node);
}

void process_tree_init(struct process_tree *tree, const struct model *model)
{
    static const struct process_activity idle;
    static const struct process_streams unknown;
    const struct end_fields *end = model->end ? &model->end->end : NULL;

    *tree = (struct process_tree){
        .model = model,
        .top = {.activity = &idle, .streams = &unknown, .began = start_of_run(model), .cut_short = true},
        .nodes = xcalloc(model->commands.processes.count, sizeof(*tree->nodes)),
        .count = model->commands.processes.count,
        .timed = !end || (!end->untimed && !end->unordered),
    };

    /* To interrupt an attached recording is the usual way to end it, and the processes go on. */
    tree->stopped = end && end_reason_of(end->reason) != END_REASON_FINISHED && process_tree_command(tree);
    tree->top.ended = end_of_run(model, tree->top.began);
    if (tree->stopped)
        tree->top.ended = moment_of_stop(model, tree->top.began, tree->top.ended);

    vec_each(process, &model->commands.processes)
        add_node(tree, *process);
}

void process_tree_cleanup(struct process_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        free(tree->nodes[i].children.at);
    free(tree->top.children.at);
    free(tree->nodes);
}

const struct process_node *process_tree_command(const struct process_tree *tree)
{
    bool attached = tree->model->run && tree->model->run->run.attached;

    return tree->count && !attached ? &tree->nodes[0] : NULL;
}

static const struct process_node *next_sibling(const struct process_node *node)
{
    size_t position = node->position + 1;

    return position < node->parent->children.count ? node->parent->children.at[position] : NULL;
}

const struct process_node *process_node_next(const struct process_node *node, const struct process_node *root)
{
    if (node->children.count)
        return node->children.at[0];

    while (node != root && !next_sibling(node))
        node = node->parent;
    return node == root ? NULL : next_sibling(node);
}

static bool feeds(const struct process_node *writer, const struct process_node *reader)
{
    const char *pipe = writer->streams->given[STDOUT_FILENO];

    return path_is_pipe(pipe) && pipe == reader->streams->given[STDIN_FILENO];
}

/* The commands of a pipeline are started one after the other, from left to right. */
const struct process_node *process_node_upstream(const struct process_node *node)
{
    const struct process_node *before = node->position ? node->parent->children.at[node->position - 1] : NULL;

    return before && feeds(before, node) ? before : NULL;
}

const struct process_node *process_node_downstream(const struct process_node *node)
{
    const struct process_node *after = next_sibling(node);

    return after && feeds(node, after) ? after : NULL;
}

const char *process_program(const struct process *process)
{
    if (!process->exec)
        return "";

    const struct exec_fields *exec = &process->exec->exec;
    return path_basename(exec->argv.size && *exec->argv.data ? exec->argv.data : exec->path);
}
