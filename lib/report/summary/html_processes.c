/* The process tree of the HTML report. Each process is a row, with a bar for the time in which it ran. */
#include "report/summary/html.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define PROCESS_LIMIT 1500
#define INDENT_LIMIT 20
#define COMMAND_LIMIT 160
#define TOOLTIP_LIMIT 600
/* A bar starts no further right than this, so that it stays visible. */
#define RIGHTMOST_PERCENT 99.5

/* The rows are in an array, at their processes' `index`. */
struct process_row {
    const struct process *process;
    struct process_row *parent, *first_child, *last_child, *next_sibling;
    size_t depth;
    bool shown;
};

struct process_rank {
    size_t index;
    int failure_score; /* one for failing, and one for crashing */
    int64_t duration;
};

static int64_t end_time(const struct model *model, const struct process *process)
{
    if (process->exit)
        return process->exit->time;
    return model->end ? model->end->time : model->latest;
}

static bool has_failed(const struct process *process)
{
    return process->exit && !process_succeeded(process);
}

/* The model lists a parent before its children. The caller frees the array. */
static struct process_row *build_tree(const struct commands *commands)
{
    struct process_row *rows = xcalloc(commands->processes.count, sizeof(*rows));

    for (size_t i = 0; i < commands->processes.count; i++) {
        struct process_row *row = &rows[i];

        row->process = commands->processes.at[i];
        if (!row->process->parent)
            continue;

        struct process_row *parent = &rows[row->process->parent->index];
        row->parent = parent;
        row->depth = parent->depth + 1;
        if (parent->last_child)
            parent->last_child->next_sibling = row;
        else
            parent->first_child = row;
        parent->last_child = row;
    }
    return rows;
}

/* Walks the tree in preorder. */
static const struct process_row *next_row(const struct process_row *row)
{
    if (row->first_child)
        return row->first_child;

    while (!row->next_sibling && row->parent)
        row = row->parent;
    return row->next_sibling;
}

static int by_interest(const void *left, const void *right)
{
    const struct process_rank *a = left, *b = right;

    if (a->failure_score != b->failure_score)
        return COMPARE(b->failure_score, a->failure_score);
    return COMPARE(b->duration, a->duration) ?: COMPARE(a->index, b->index);
}

/*
 * Marks up to PROCESS_LIMIT rows as shown, and returns their number. Those that crashed come first, then
 * those that failed, then the longest, each together with its ancestors.
 */
static size_t choose_rows(const struct model *model, struct process_row *rows)
{
    VEC(struct process_rank) ranks = {0};
    size_t count = 0;

    vec_each(item, &model->commands.processes) {
        const struct process *process = *item;
        struct process_rank rank = {.index = process->index,
                                    .failure_score = has_failed(process) + (process->crash != NULL),
                                    .duration = time_between(process->began, end_time(model, process))};

        vec_push(&ranks, rank);
    }
    vec_sort(&ranks, by_interest);

    vec_each(rank, &ranks) {
        struct process_row *row = &rows[rank->index];

        for (; row && !row->shown && count < PROCESS_LIMIT; row = row->parent) {
            row->shown = true;
            count++;
        }
    }

    free(ranks.at);
    return count;
}

static void add_failure(struct buf *out, const struct exit_fields *exit)
{
    if (exit->signal)
        buf_printf(out, "%s, ", show_signal(exit->signal).text);
    else
        buf_printf(out, "exit %s, ", show_count(exit->status).text);
}

static void add_row(struct buf *out, const struct model *model, const struct process_row *row, double span,
                    struct map *shown_pids)
{
    const struct process *process = row->process;
    int64_t start = time_between(model->commands.processes.at[0]->began, process->began);
    int64_t duration = time_between(process->began, end_time(model, process));
    AUTO(buf) struct buf command = {0};

    /* A pid can be reused, but an id must be unique, so only its first row gets one. */
    bool *has_id = map_make(shown_pids, KEY(process->pid), sizeof(*has_id));
    buf_printf(out, "<div class=\"process%s\"", has_failed(process) ? " FAIL" : "");
    if (!*has_id)
        buf_printf(out, " id=\"pid%u\"", process->pid);
    *has_id = true;

    if (process->exec)
        text_words(&command, process->exec->exec.argv);
    buf_printf(out, "><code style=\"padding-left:%zuch\" title=\"", MIN(row->depth, INDENT_LIMIT) * 2);
    html_text(out, buf_bytes(&command), TOOLTIP_LIMIT);
    buf_printf(out, "\"><span class=\"soft\">%u</span> ", process->pid);
    html_text(out, buf_bytes(&command), COMMAND_LIMIT);

    buf_puts(out, "</code><span><span class=\"state\">");
    if (has_failed(process))
        add_failure(out, &process->exit->exit);
    buf_printf(out, "</span>%s</span>", show_duration(duration).text);

    buf_printf(out, "<div class=\"track\"><i style=\"margin-left:%.2f%%;width:%.2f%%\"></i></div></div>\n",
               MIN(100 * (double)start / span, RIGHTMOST_PERCENT), 100 * (double)duration / span);
}

void html_processes(struct buf *out, const struct report_data *report, struct map *shown_pids)
{
    const struct model *model = report->model;
    size_t count = model->commands.processes.count;
    if (!count)
        return;

    AUTO_FREE struct process_row *rows = build_tree(&model->commands);
    size_t shown = choose_rows(model, rows);
    AUTO_FREE char *note = NULL;
    if (shown < count)
        note = xprintf("the %s longest or failed, of %s", show_count(shown).text, show_count(count).text);

    int64_t span = 1;
    for (size_t i = 0; i < count; i++)
        span = MAX(span, time_between(rows[0].process->began, end_time(model, rows[i].process)));

    html_section(out, "processes", "Processes", note);
    buf_printf(out,
               "<div class=\"process\"><span></span><span></span>"
               "<div class=\"axis\"><span>0</span><span>%s</span></div></div><div class=\"scroll\">\n",
               show_duration(span).text);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].parent)
            continue;
        for (const struct process_row *row = &rows[i]; row; row = next_row(row))
            if (row->shown)
                add_row(out, model, row, (double)span, shown_pids);
    }
    buf_puts(out, "</div></section>\n");
}
