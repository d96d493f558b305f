/*
 * Follows a failure down from the recorded command, for as long as a child's failure explains its parent's.
 *
 * Many processes fail on purpose: the probes of a configure script, `grep -q` in a condition, the subject of
 * a test. The evidence does not say what a parent made of a status, so that is inferred from what it did:
 * whether it started more children, whether it ended with the same status, and which of the two printed last.
 * When in doubt the parent is blamed, since it did fail, and the child is named as a suspect.
 */
#include "judge/cause/failure.h"

#include <signal.h>

#include "base/units.h"

#define SHELL_SIGNAL_BASE 128
/* A build tool may start a job after another has failed, before it has reaped that one. */
#define REAPING_TIME (100 * MILLISECOND)
/* A program that lives for longer than this after its last child has gone on with work of its own. */
#define GIVING_UP_TIME SECOND

enum parent_kind {
    PARENT_OTHER,
    PARENT_SHELL,
    PARENT_MAKE,       /* as the next, but it also captures the output of commands that may fail */
    PARENT_STOPS,      /* it starts no job after one has failed, and fails when the others have ended */
    PARENT_KEEPS_GOING /* it fails in the end if any job did */
};

static const struct {
    const char *program;
    enum parent_kind kind;
} job_runners[] = {
    {.program = "make", .kind = PARENT_MAKE},
    {.program = "gmake", .kind = PARENT_MAKE},
    {.program = "cargo", .kind = PARENT_STOPS},
    {.program = "go", .kind = PARENT_STOPS},
    {.program = "rustc", .kind = PARENT_STOPS},
    {.program = "ninja", .kind = PARENT_KEEPS_GOING},
    {.program = "ninja-build", .kind = PARENT_KEEPS_GOING},
    {.program = "samu", .kind = PARENT_KEEPS_GOING},
    {.program = "ctest", .kind = PARENT_KEEPS_GOING},
    {.program = "prove", .kind = PARENT_KEEPS_GOING},
    {.program = "xargs", .kind = PARENT_KEEPS_GOING},
    {.program = "parallel", .kind = PARENT_KEEPS_GOING},
};

/* For these, status 1 is the answer "no". */
static const char *const predicates[] = {"grep", "egrep", "fgrep", "rg",    "test",      "[",
                                         "cmp",  "expr",  "which", "pgrep", "pkg-config"};

/* Makefiles often ignore the failure of these. */
static const char *const chores[] = {"rm", "rmdir", "mkdir"};

/* The last time at which a process or its descendants wrote to its standard output and error. */
struct printing {
    int64_t last[STANDARD_FD_COUNT];
};

struct search {
    struct printing *printing; /* by the process's index */
    bool keep_going;           /* a make above was given -k, which it passes on */

    /* The parent that is being examined. */
    const struct process_node *parent;
    enum parent_kind kind;
    int64_t last_start; /* of a child or a pipeline */
};

/* When the child or its descendants last printed where `fd` of its parent leads, or 0. */
static int64_t printed_to(const struct printing *printing, const struct process_node *child, int fd)
{
    const char *path = child->parent->streams->given[fd];
    int64_t last = 0;

    for (int own = STDOUT_FILENO; own <= STDERR_FILENO; own++)
        if (path && child->streams->given[own] == path)
            last = MAX(last, printing[child->process->index].last[own]);
    return last;
}

static struct printing *trace_printing(const struct process_tree *tree)
{
    struct printing *printing = xcalloc(tree->count, sizeof(*printing));

    for (size_t i = tree->count; i--;) {
        const struct process_node *node = &tree->nodes[i];

        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
            printing[i].last[fd] = MAX(printing[i].last[fd], node->streams->last_write[fd]);
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && node->parent->process; fd++) {
            int64_t *last = &printing[node->parent->process->index].last[fd];

            *last = MAX(*last, printed_to(printing, node, fd));
        }
    }
    return printing;
}

static bool was_heard(const struct search *search, const struct process_node *child)
{
    return printed_to(search->printing, child, STDOUT_FILENO) ||
           printed_to(search->printing, child, STDERR_FILENO);
}

static bool parent_printed_after(const struct process_node *child)
{
    const int64_t *last_write = child->parent->streams->last_write;

    return MAX(last_write[STDOUT_FILENO], last_write[STDERR_FILENO]) > child->ended;
}

static bool is_redirected(const struct process_node *child, int fd)
{
    return child->streams->given[fd] != child->parent->streams->given[fd];
}

static bool has_same_status(const struct process_node *child)
{
    const struct exit_fields *own = &child->process->exit->exit;
    const struct exit_fields *parents = &child->parent->process->exit->exit;

    if (own->signal)
        return parents->signal == own->signal || parents->status == SHELL_SIGNAL_BASE + own->signal;
    return parents->status == own->status;
}

static bool runs_one_of(const struct process_node *node, const char *const *programs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (streq(process_program(node->process), programs[i]))
            return true;
    return false;
}

static bool only_said_no(const struct process_node *child)
{
    return runs_one_of(child, predicates, LENGTH(predicates)) && child->process->exit->exit.status == 1;
}

/* $(shell) captures standard output in a pipe, whereas --output-sync uses a file. */
static bool is_probe_of_make(const struct search *search, const struct process_node *child)
{
    return search->kind == PARENT_MAKE && path_is_pipe(child->streams->given[STDOUT_FILENO]) &&
           is_redirected(child, STDOUT_FILENO);
}

static bool shell_passed_on(const struct search *search, const struct process_node *child)
{
    bool is_last = search->last_start <= child->ended;
    bool heard = was_heard(search, child);
    bool passed_silently = has_same_status(child) && !parent_printed_after(child);

    if (only_said_no(child) && !heard)
        return false;
    if (is_last)
        return passed_silently || heard || child->process->exit->exit.signal;

    /* The shell may have cleaned up, and then exited with the status that it had saved. Status 1 is too
     * common to show that by itself. */
    if (child->process->exit->exit.signal)
        return has_same_status(child);
    return passed_silently && (heard || child->process->exit->exit.status != 1);
}

static bool program_passed_on(const struct search *search, const struct process_node *child)
{
    if (search->last_start > child->ended)
        return false;
    if (has_same_status(child) && !parent_printed_after(child) && !is_redirected(child, STDERR_FILENO))
        return true;
    if (search->parent->ended - child->ended > GIVING_UP_TIME)
        return false;

    /* A parent that captures a child's output and then prints a message of its own has more to say. */
    bool captured = is_redirected(child, STDOUT_FILENO) || is_redirected(child, STDERR_FILENO);
    return child->process->exit->exit.signal || was_heard(search, child) ||
           (!captured && !only_said_no(child));
}

/* How well the child's failure explains its parent's. It does not at all if this is 0. */
static int rank(const struct search *search, const struct process_node *child)
{
    bool is_last = search->last_start <= child->ended;
    bool nearly_last = search->last_start - child->ended < REAPING_TIME;

    if (is_probe_of_make(search, child))
        return 0;

    switch (search->kind) {
    case PARENT_SHELL:
        return shell_passed_on(search, child) ? 1 + is_last + has_same_status(child) : 0;
    case PARENT_MAKE:
    case PARENT_STOPS:
        if (search->keep_going)
            return runs_one_of(child, chores, LENGTH(chores)) ? 1 : 2;
        if (is_last)
            return 2;
        return nearly_last && !runs_one_of(child, chores, LENGTH(chores));
    case PARENT_KEEPS_GOING:
        return 1;
    default:
        return program_passed_on(search, child);
    }
}

/* A child that was killed by another process of the run, or by SIGPIPE, was mostly no longer wanted. */
static bool failed_by_itself(const struct process_node *child)
{
    if (!process_failed(child->process) || child->ended > child->parent->ended)
        return false;
    if (child->activity->killed || child->process->exit->exit.signal == SIGPIPE)
        return has_same_status(child) && child->process->exit->exit.signal;
    return true;
}

static bool asks_to_keep_going(const struct process *process)
{
    list_each(argument, process->exec->exec.argv) {
        bool is_short_options = argument[0] == '-' && !argument[1 + strspn(argument + 1, "Bbeikrsw")];

        if ((is_short_options && strchr(argument, 'k')) || streq(argument, "--keep-going") ||
            streq(argument, "--no-fail-fast"))
            return true;
    }
    return false;
}

static void examine(struct search *search, const struct process_node *parent)
{
    search->parent = parent;
    search->kind = parent->process->shell ? PARENT_SHELL : PARENT_OTHER;
    for (size_t i = 0; i < LENGTH(job_runners); i++) {
        if (streq(process_program(parent->process), job_runners[i].program)) {
            search->kind = job_runners[i].kind;
            search->keep_going |= asks_to_keep_going(parent->process);
        }
    }

    search->last_start = parent->began;
    vec_each(child, &parent->children)
        if (!process_node_upstream(*child))
            search->last_start = (*child)->began;
}

/* Of equals, a runner of jobs reports the first to fail, and anything else the last. */
static const struct process_node *responsible_child(const struct search *search)
{
    const struct process_node *best = NULL;
    bool wants_first = search->kind != PARENT_SHELL && search->kind != PARENT_OTHER;
    int best_rank = 0;

    vec_each(item, &search->parent->children) {
        const struct process_node *child = *item;
        int child_rank = failed_by_itself(child) ? rank(search, child) : 0;
        if (!child_rank || child_rank < best_rank)
            continue;

        if (child_rank > best_rank || (child->ended < best->ended) == wants_first) {
            best = child;
            best_rank = child_rank;
        }
    }
    return best;
}

static const struct process_node *find_suspect(const struct search *search)
{
    const struct process_node *suspect = NULL;

    vec_each(child, &search->parent->children)
        if (process_failed((*child)->process) && !is_probe_of_make(search, *child) &&
            search->last_start <= (*child)->ended && (*child)->ended <= search->parent->ended &&
            search->parent->ended - (*child)->ended <= GIVING_UP_TIME)
            suspect = *child;
    return suspect;
}

/* A shell can pass a child's signal on by dying of it. Any other death by a signal is the process's own. */
static bool may_have_passed_on(const struct process_node *node, const struct process_node *child)
{
    return !node->process->exit->exit.signal || has_same_status(child);
}

struct failure find_failure(const struct process_tree *tree)
{
    const struct process_node *node = process_tree_command(tree);
    if (!node || tree->stopped || !process_failed(node->process))
        return (struct failure){0};

    AUTO_FREE struct printing *printing = trace_printing(tree);
    struct search search = {.printing = printing};
    for (;;) {
        examine(&search, node);

        const struct process_node *child = responsible_child(&search);
        if (!child || !may_have_passed_on(node, child))
            return (struct failure){.culprit = node, .suspect = find_suspect(&search)};
        node = child;
    }
}
