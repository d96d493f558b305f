/*
 * The process tree of the HTML report. Each process is a row, with a bar for the time in which it ran.
 *
 * The rows are written twice. The most interesting ones are markup, which needs no script. Many more are
 * data, from which timeline.js draws those that are in view.
 */
#include "report/summary/html.h"

#include <inttypes.h>

#include "base/text.h"
#include "evidence/stream/render.h"
#include "report/findings/label.h"

#define MARKUP_ROW_LIMIT 1500
#define DATA_ROW_LIMIT 100000
#define INDENT_LIMIT 20
/* The bytes of a command in the data, for a row that is in the markup and for any other. */
#define COMMAND_LIMIT 2000
#define SHORT_COMMAND_LIMIT 160
/* The steps and waits in the markup, and the waits in the data. */
#define MARKUP_SPAN_LIMIT 5000
#define DATA_WAIT_LIMIT 200000
#define NARROWEST_PERCENT 0.2
/* A bar starts no further right than this, so that it stays visible. */
#define RIGHTMOST_PERCENT 99.5
#define MICROSECOND 1000

enum row_form {
    ROW_LEFT_OUT,
    ROW_DATA,
    ROW_DATA_AND_MARKUP,
};

struct process_row {
    enum row_form form;
    path_steps steps; /* its own, on the critical path */
};

struct timeline_table {
    const struct findings *findings;
    const struct process_node *top;
    struct process_row *rows; /* by the process's index */
    struct buf markup, data;
    size_t markup_spans, data_waits;
    struct map *shown_pids;
};

struct process_rank {
    size_t index;
    int score;
    int64_t duration;
};

static int by_interest(const void *left, const void *right)
{
    const struct process_rank *a = left, *b = right;

    if (a->score != b->score)
        return COMPARE(b->score, a->score);
    return COMPARE(b->duration, a->duration) ?: COMPARE(a->index, b->index);
}

static int score_of(const struct findings *findings, const struct process_node *node)
{
    if (node == findings->failure.culprit)
        return 3;
    return process_failed(node->process) + (node->process->crash != NULL);
}

/*
 * Chooses the form of each row, and returns how many are shown at all. The culprit comes first, then those
 * that crashed, then those that failed, then the longest, each together with its ancestors.
 */
static size_t choose_rows(struct timeline_table *table)
{
    const struct process_tree *tree = &table->findings->tree;
    VEC(struct process_rank) ranks = {0};
    size_t count = 0;

    for (size_t i = 0; i < tree->count; i++)
        vec_push(&ranks, (struct process_rank){.index = i,
                                               .score = score_of(table->findings, &tree->nodes[i]),
                                               .duration = tree->nodes[i].ended - tree->nodes[i].began});
    vec_sort(&ranks, by_interest);

    vec_each(rank, &ranks) {
        const struct process *process = tree->nodes[rank->index].process;

        for (; process && !table->rows[process->index].form && count < DATA_ROW_LIMIT;
             process = process->parent) {
            table->rows[process->index].form = count < MARKUP_ROW_LIMIT ? ROW_DATA_AND_MARKUP : ROW_DATA;
            count++;
        }
    }

    free(ranks.at);
    return count;
}

static void add_failure(struct buf *out, const struct process *process)
{
    if (!process_failed(process))
        return;

    if (process->exit->exit.signal)
        buf_puts(out, show_signal(process->exit->exit.signal).text);
    else
        buf_printf(out, "exit %s", show_count(process->exit->exit.status).text);
}

static void add_command(struct buf *out, const struct process *process, size_t limit)
{
    AUTO(buf) struct buf command = {0};

    if (process->exec)
        text_words(&command, process->exec->exec.argv);
    html_text(out, buf_bytes(&command), limit);
}

static double percent_of_run(const struct timeline_table *table, int64_t duration)
{
    return 100 * (double)duration / (double)MAX(table->top->ended - table->top->began, 1);
}

static void add_bar(struct timeline_table *table, const char *class, int64_t from, int64_t to)
{
    buf_printf(&table->markup, "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\"></i>", class,
               MIN(percent_of_run(table, from - table->top->began), RIGHTMOST_PERCENT),
               percent_of_run(table, to - from));
}

static void add_span(struct timeline_table *table, const char *class, int64_t from, int64_t to)
{
    if (percent_of_run(table, to - from) >= NARROWEST_PERCENT && table->markup_spans < MARKUP_SPAN_LIMIT) {
        add_bar(table, class, from, to);
        table->markup_spans++;
    }
}

static void add_markup(struct timeline_table *table, const struct process_node *node)
{
    const struct process *process = node->process;
    struct buf *out = &table->markup;

    /* A pid can be reused, but an id must be unique, so only its first row gets one. */
    bool *has_id = map_make(table->shown_pids, KEY(process->pid), sizeof(*has_id));
    buf_printf(out, "<div class=\"process%s\"", process_failed(process) ? " FAIL" : "");
    if (!*has_id)
        buf_printf(out, " id=\"pid%u\"", process->pid);
    *has_id = true;

    buf_printf(out, "><code style=\"padding-left:%zuch\" title=\"", MIN(node->depth, INDENT_LIMIT));
    add_command(out, process, SHORT_COMMAND_LIMIT);
    buf_printf(out, "\"><span class=\"soft\">%u</span> ", process->pid);
    html_element(out, "", process_label(table->findings->model, process).text, "</code>");

    buf_puts(out, "<span><span class=\"state\">");
    add_failure(out, process);
    buf_printf(out, "</span> %s</span><div class=\"track\">", show_duration(node->ended - node->began).text);

    add_bar(table, "life", node->began, node->ended);
    vec_each(step, &table->rows[process->index].steps)
        add_span(table, "critical", step->from, step->to);
    vec_each(wait, &node->activity->waits)
        if (wait->kind != WAIT_KIND_CHILD)
            add_span(table, "wait", MAX(wait->from, node->began), MIN(wait->to, node->ended));
    buf_puts(out, "</div></div>\n");
}

static void add_times(struct timeline_table *table, int64_t from, int64_t to)
{
    buf_printf(&table->data, "%" PRId64 "\t%" PRId64, (from - table->top->began) / MICROSECOND,
               (to - table->top->began) / MICROSECOND);
}

static void add_wait_data(struct timeline_table *table, const struct process_node *node,
                          const struct stretch *wait)
{
    AUTO(buf) struct buf text = {0};
    int64_t from = MAX(wait->from, node->began), to = MIN(wait->to, node->ended);
    if (wait->kind == WAIT_KIND_CHILD || from >= to || table->data_waits == DATA_WAIT_LIMIT)
        return;

    describe_activity(&text, table->findings->model, wait->kind, wait->object);
    buf_puts(&table->data, "wait\t");
    add_times(table, from, to);
    buf_char(&table->data, '\t');
    html_text(&table->data, buf_bytes(&text), SHORT_COMMAND_LIMIT);
    buf_char(&table->data, '\n');
    table->data_waits++;
}

/* parseProcesses() in timeline.js reads this. Recorded text has no tab or newline once it is escaped. */
static void add_data(struct timeline_table *table, const struct process_node *node)
{
    const struct process *process = node->process;
    const struct process_row *row = &table->rows[process->index];
    struct buf *out = &table->data;

    buf_puts(out, "process\t");
    add_times(table, node->began, node->ended);
    buf_printf(out, "\t%u\t%zu\t", process->pid, MIN(node->depth, INDENT_LIMIT));
    add_failure(out, process);
    html_element(out, "\t", process_label(table->findings->model, process).text, "\t");
    add_command(out, process, row->form == ROW_DATA ? SHORT_COMMAND_LIMIT : COMMAND_LIMIT);
    buf_char(out, '\n');

    vec_each(step, &row->steps) {
        buf_puts(out, "step\t");
        add_times(table, step->from, step->to);
        buf_char(out, '\n');
    }
    vec_each(wait, &node->activity->waits)
        add_wait_data(table, node, wait);
}

static void add_section(struct buf *out, struct timeline_table *table, size_t shown)
{
    size_t count = table->findings->tree.count;
    int64_t span = table->top->ended - table->top->began;
    AUTO_FREE char *note = NULL;

    if (!table->findings->tree.timed)
        note = xstrdup("the log has no exact times, so only the order means something");
    else if (shown < count)
        note = xprintf("the %s longest or failed, of %s", show_count(shown).text, show_count(count).text);

    html_section(out, "processes", "Processes", note);
    buf_puts(out,
             "<p class=\"legend soft\"><i class=\"life\"></i>alive <i class=\"critical\"></i>on the critical "
             "path <i class=\"wait\"></i>waiting <i class=\"life FAIL\"></i>failed</p>\n"
             "<div id=\"process-rows\">");
    if (count > MARKUP_ROW_LIMIT)
        buf_printf(out, "<p class=\"soft\">Without JavaScript, these are the %s longest or failed.</p>",
                   show_count(MARKUP_ROW_LIMIT).text);
    buf_printf(out,
               "<div class=\"process\"><span></span><span></span>"
               "<div class=\"axis\"><span>0</span><span>%s</span></div></div><div class=\"scroll\">\n",
               show_duration(span).text);
    buf_puts(out, buf_text(&table->markup));
    buf_printf(out, "</div></div><div id=\"process-data\" hidden data-span=\"%" PRId64 "\">",
               span / MICROSECOND);
    buf_puts(out, buf_text(&table->data));
    buf_puts(out, "</div></section>\n");
}

void html_processes(struct buf *out, const struct findings *findings, struct map *shown_pids)
{
    const struct process_tree *tree = &findings->tree;
    if (!tree->count)
        return;

    AUTO_FREE struct process_row *rows = xcalloc(tree->count, sizeof(*rows));
    struct timeline_table table = {
        .findings = findings, .top = &tree->top, .rows = rows, .shown_pids = shown_pids};
    size_t shown = choose_rows(&table);

    vec_each(step, &findings->time.steps)
        vec_push(&rows[step->node->process->index].steps, *step);

    for (const struct process_node *node = process_node_next(table.top, table.top); node;
         node = process_node_next(node, table.top)) {
        struct process_row *row = &rows[node->process->index];

        if (row->form == ROW_DATA_AND_MARKUP)
            add_markup(&table, node);
        if (row->form != ROW_LEFT_OUT)
            add_data(&table, node);
        free(row->steps.at);
    }

    add_section(out, &table, shown);
    buf_cleanup(&table.markup);
    buf_cleanup(&table.data);
}
