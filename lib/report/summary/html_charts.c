#include "report/summary/html.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define PROCESS_LIMIT 1500
#define INDENT_LIMIT 20
#define FLAME_ROW 18
#define FLAME_DEPTH_LIMIT 80
#define NARROWEST_FRAME 0.002 /* of the whole width */

struct row {
    const struct process *process;
    size_t first_child, last_child, sibling; /* indices plus one */
    size_t depth;
    bool shown;
};

static int64_t end_of(const struct model *model, const struct process *process)
{
    return process->exit ? process->exit->time : model->end ? model->end->time : model->latest;
}

static bool went_wrong(const struct process *process)
{
    return process->exit && !process_succeeded(process);
}

struct ranked {
    size_t index;
    int trouble;
    int64_t duration;
};

static int by_interest(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return COMPARE(b->trouble, a->trouble) ?: COMPARE(b->duration, a->duration) ?: COMPARE(a->index, b->index);
}

/* Those that crashed, then those that failed, then the longest; each with its ancestors. */
static size_t choose_rows(const struct model *model, struct row *rows)
{
    VEC(struct ranked) ranked = {0};
    size_t count = 0;
    vec_each(process, &model->commands.processes)
        vec_push(&ranked,
                 (struct ranked){.index = (*process)->index,
                                 .trouble = went_wrong(*process) + !!(*process)->crash,
                                 .duration = time_between((*process)->began, end_of(model, *process))});
    vec_sort(&ranked, by_interest);
    vec_each(item, &ranked) {
        for (const struct process *process = rows[item->index].process;
             count < PROCESS_LIMIT && process && !rows[process->index].shown; process = process->parent) {
            rows[process->index].shown = true;
            count++;
        }
    }
    free(ranked.at);
    return count;
}

static void add_row(struct buf *out, const struct model *model, const struct row *row, double span,
                    struct map *shown_pids)
{
    const struct process *process = row->process;
    AUTO(buf) struct buf words = {0};
    AUTO(buf) struct buf ending = {0};
    int64_t since = time_between(model->commands.processes.at[0]->began, process->began),
            duration = time_between(process->began, end_of(model, process));
    struct map_entry *first_use = map_put(shown_pids, KEY(process->pid));
    if (process->exec)
        text_words(&words, process->exec->exec.argv);
    if (went_wrong(process))
        buf_printf(&ending, process->exit->exit.signal ? "%s, " : "exit %s, ",
                   process->exit->exit.signal ? show_signal(process->exit->exit.signal).text
                                              : show_count(process->exit->exit.status).text);
    buf_printf(out, "<div class=\"process%s\"", went_wrong(process) ? " FAIL" : "");
    if (!first_use->value)
        buf_printf(out, " id=\"pid%u\"", process->pid);
    first_use->value = shown_pids;
    buf_printf(out, "><code style=\"padding-left:%zuch\" title=\"", MIN(row->depth, INDENT_LIMIT) * 2);
    html_text(out, buf_bytes(&words), 600);
    buf_printf(out, "\"><span class=\"soft\">%u</span> ", process->pid);
    html_text(out, buf_bytes(&words), 160);
    buf_printf(out,
               "</code><span><span class=\"state\">%s</span>%s</span><div class=\"track\"><i "
               "style=\"margin-left:%.2f%%;width:%.2f%%\"></i></div></div>\n",
               buf_text(&ending), show_duration(duration).text, MIN(100 * (double)since / span, 99.5),
               100 * (double)duration / span);
}

/* Links each row to its parent's. A parent always comes before its children. */
static struct row *build_tree(const struct commands *commands)
{
    struct row *rows = xcalloc(commands->processes.count, sizeof(*rows));
    for (size_t i = 0; i < commands->processes.count; i++) {
        rows[i].process = commands->processes.at[i];
        struct row *parent = rows[i].process->parent ? &rows[rows[i].process->parent->index] : NULL;
        if (parent) {
            rows[i].depth = parent->depth + 1;
            *(parent->last_child ? &rows[parent->last_child - 1].sibling : &parent->first_child) = i + 1;
            parent->last_child = i + 1;
        }
    }
    return rows;
}

static const struct row *next_row(const struct row *rows, const struct row *row)
{
    if (row->first_child)
        return &rows[row->first_child - 1];
    while (!row->sibling && row->process->parent)
        row = &rows[row->process->parent->index];
    return row->sibling ? &rows[row->sibling - 1] : NULL;
}

void html_processes(struct buf *out, const struct report_data *report, struct map *shown_pids)
{
    const struct model *model = report->model;
    size_t count = model->commands.processes.count;
    if (!count)
        return;
    AUTO_FREE struct row *rows = build_tree(&model->commands);
    size_t shown = choose_rows(model, rows);
    AUTO_FREE char *note = shown < count ? xprintf("the %s longest or failed, of %s", show_count(shown).text,
                                                   show_count(count).text)
                                         : NULL;
    int64_t span = 1;
    for (size_t i = 0; i < count; i++)
        span = MAX(span, time_between(rows[0].process->began, end_of(model, rows[i].process)));
    html_section(out, "processes", "Processes", note);
    buf_printf(out,
               "<div class=\"process\"><span></span><span></span><div "
               "class=\"axis\"><span>0</span><span>%s</span></div></div><div class=\"scroll\">\n",
               show_duration(span).text);
    for (size_t i = 0; i < count; i++)
        for (const struct row *row = rows[i].depth ? NULL : &rows[i]; row; row = next_row(rows, row))
            if (row->shown)
                add_row(out, model, row, (double)span, shown_pids);
    buf_puts(out, "</div></section>\n");
}

void html_memory(struct buf *out, const struct report_data *report)
{
    uint64_t most = 0;
    for (size_t i = 0; i < report->plotted; i++)
        most = MAX(most, report->plot[i]);
    if (!most)
        return;
    html_section(out, "memory", "Memory", "the processes' resident sizes, added up");
    buf_printf(out,
               "<div class=\"axis\">%s</div><svg viewBox=\"0 0 %zu 100\" preserveAspectRatio=\"none\" "
               "role=\"img\" aria-label=\"Memory over time\"><polygon points=\"0,100",
               show_size(most).text, report->plotted);
    for (size_t i = 0; i < report->plotted; i++) {
        double y = 100 - 100 * (double)report->plot[i] / (double)most;
        buf_printf(out, " %zu,%.1f %zu,%.1f", i, y, i + 1, y);
    }
    buf_printf(out, " %zu,100\"/></svg><div class=\"axis\"><span>0</span><span>%s</span></div></section>\n",
               report->plotted, show_duration((int64_t)((uint64_t)report->step * report->plotted)).text);
}

struct stack {
    const char *next, *end; /* the frames that are not yet drawn */
    uint64_t count;
};

static int by_frames(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    return memcmp(a->next, b->next, (size_t)MIN(a->end - a->next, b->end - b->next))
               ?: COMPARE(a->end - a->next, b->end - b->next);
}

/* The first level is the command; below it each frame is a function and its library. */
static size_t frame_size(const struct stack *stack, size_t depth)
{
    size_t name = strlen(stack->next) + 1;
    return depth ? name + strlen(stack->next + name) + 1 : name;
}

/* The stacks are sorted, so those that share their next frame are together. Returns the depth reached. */
static size_t add_frames(struct buf *out, struct stack *first, struct stack *end, size_t depth, uint64_t left,
                         double total)
{
    size_t deepest = depth;
    for (struct stack *group = first, *after; group < end; group = after) {
        const char *name = group->next;
        size_t size = name < group->end ? frame_size(group, depth) : 0;
        uint64_t count = 0;
        for (after = group;
             after < end && (after == group || (size && (size_t)(after->end - after->next) >= size &&
                                                memcmp(after->next, name, size) == 0));
             after++) {
            count += after->count;
            after->next += size;
        }
        if (size && (double)count >= NARROWEST_FRAME * total && depth < FLAME_DEPTH_LIMIT) {
            const char *library = depth ? strchr(name, '\0') + 1 : "process";
            buf_printf(out, "<div%s style=\"left:%.2f%%;width:%.2f%%;top:%zupx\" title=\"%.1f%% ",
                       !depth                       ? " class=\"command\""
                       : streq(library, "[kernel]") ? " class=\"kernel\""
                                                    : "",
                       100 * (double)left / total, 100 * (double)count / total, depth * FLAME_ROW,
                       100 * (double)count / total);
            html_text(out, bytes_of(name), 200);
            buf_puts(out, ", ");
            html_text(out, bytes_of(library), 60);
            buf_puts(out, "\">");
            html_text(out, bytes_of((double)count >= 0.02 * total ? name : ""), 120);
            buf_puts(out, "</div>\n");
            size_t below = add_frames(out, group, after, depth + 1, left, total);
            deepest = MAX(deepest, below);
        }
        left += count;
    }
    return deepest;
}

void html_flame(struct buf *out, const struct report_data *report)
{
    const struct samples *samples = &report->model->samples;
    AUTO(buf) struct buf frames = {0};
    VEC(struct stack) stacks = {0};
    map_each(entry, &samples->stacks)
        vec_push(&stacks, (struct stack){.next = entry->key,
                                         .end = entry->key + entry->size,
                                         .count = *(const uint64_t *)entry->value});
    if (!stacks.count)
        return;
    vec_sort(&stacks, by_frames);
    size_t depth = add_frames(&frames, stacks.at, stacks.at + stacks.count, 0, 0, (double)samples->count);
    AUTO_FREE char *note = xprintf("%s sample%s; callers are above, and the kernel is blue",
                                   show_count(samples->count).text, plural(samples->count));
    html_section(out, "cpu", "CPU", note);
    buf_printf(
        out, "<div class=\"scroll\"><div class=\"flame\" style=\"height:%zupx\">\n%s</div></div></section>\n",
        depth * FLAME_ROW, buf_text(&frames));
    free(stacks.at);
}
