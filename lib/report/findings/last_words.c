#include "report/findings/last_words.h"

#include "report/output_tail.h"

#define KEPT_LINES 40
/* A process that reads a child's output has printed it within this time of the child's end. */
#define RELAY_TIME (100 * MILLISECOND)

/* As in "# todo 0", of which the summary of node --test has several. */
static bool is_zero_count(const char *line)
{
    return (starts_with(line, "# ") || starts_with(line, "\u2139 ")) && ends_with(line, " 0") &&
           strchr(strchr(line, ' ') + 1, ' ') == strrchr(line, ' ');
}

static void keep_line(void *context, const struct line *line)
{
    struct last_words *words = context;
    AUTO_FREE char *text = output_line_text(line);
    if (!text || (words->first_error.test && is_zero_count(text)))
        return;

    first_error_observe(&words->first_error, text, words->count,
                        words->count ? words->lines.at[words->lines.count - 1] : "");
    if (words->lines.count == KEPT_LINES) {
        free(words->lines.at[0]);
        words->lines.count--;
        memmove(words->lines.at, words->lines.at + 1, words->lines.count * sizeof(*words->lines.at));
    }
    strings_add(&words->lines, text);
    words->count++;
}

static void collect(struct last_words *words, const struct output_log *log, const struct output_query *query)
{
    AUTO(lines) struct lines lines = {.take = keep_line, .context = words};

    words->certainty = output_log_select(log, query, &lines);
}

/* The outermost of the node and its ancestors whose output was redirected to a pipe, or to where the node's
 * own goes; or NULL. */
static const struct process_node *captured_job(const struct process_node *node)
{
    const char *const *innermost = node->streams->given;
    const struct process_node *job = NULL;

    for (; node->parent->process; node = node->parent) {
        const char *const *own = node->streams->given, *const *parents = node->parent->streams->given;

        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
            if ((path_is_pipe(own[fd]) || own[fd] == innermost[fd]) && own[fd] != parents[STDOUT_FILENO] &&
                own[fd] != parents[STDERR_FILENO])
                job = node;
    }
    return job;
}

/* Takes what the readers of the job's pipe printed from `since` until the next job ended. */
static void collect_relayed(struct last_words *words, const struct process_tree *tree,
                            const struct output_log *log, const struct process_node *job, int64_t since)
{
    AUTO_FREE bool *readers = xcalloc(tree->count, sizeof(*readers));
    struct output_query query = {.processes = readers, .from = since, .to = tree->top.ended};

    words->relay = process_node_downstream(job);
    for (const struct process_node *next = words->relay; next; next = process_node_downstream(next))
        readers[next->process->index] = true;

    if (!words->relay) {
        words->relay = job->parent;
        readers[job->parent->process->index] = true;
        vec_each(sibling, &job->parent->children)
            if ((*sibling)->ended > job->ended + RELAY_TIME)
                query.to = MIN(query.to, (*sibling)->ended);
    }
    collect(words, log, &query);
}

void last_words_init(struct last_words *words, const struct process_tree *tree, const struct output_log *log,
                     const struct process_node *node)
{
    AUTO_FREE bool *family = xcalloc(tree->count, sizeof(*family));
    struct output_query query = {.processes = family, .from = node->began, .to = node->ended};
    int64_t first_captured = INT64_MAX;

    for (const struct process_node *member = node; member; member = process_node_next(member, node)) {
        family[member->process->index] = true;
        if (member->streams->captured_writes.count)
            first_captured = MIN(first_captured, member->streams->captured_writes.at[0]);
    }

    *words = (struct last_words){0};
    collect(words, log, &query);
    if (words->count)
        return;

    const struct process_node *job = captured_job(node);
    if (job && first_captured != INT64_MAX)
        collect_relayed(words, tree, log, job, first_captured);

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        const char *path = node->streams->given[fd];
        if (node->streams->last_write[fd] && path && *path == '/' && !starts_with(path, "/dev/pts/"))
            words->file = path;
    }
}

void last_words_cleanup(struct last_words *words)
{
    strings_cleanup(&words->lines);
    first_error_cleanup(&words->first_error);
}
