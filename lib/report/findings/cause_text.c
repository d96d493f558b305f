/* Words for the failure of a run, and for a run that was stopped. */
#include "report/findings/findings.h"

#include "base/path.h"
#include "base/text.h"
#include "report/findings/label.h"
#include "report/findings/missing_files.h"

#define SHOWN_ANCESTORS 4
#define SHOWN_FRAMES 12

static void add_headline(strings *lines, const struct findings *findings)
{
    const struct process *process = findings->failure.culprit->process;
    struct buf line = {0};

    buf_printf(&line, "%s ", process_label(findings->model, process).text);
    describe_ending(&line, process);
    vec_push(lines, buf_take(&line));
}

/* A process that never started a program of its own adds nothing to the chain. */
static void add_ancestors(strings *lines, const struct process_node *culprit)
{
    struct buf line = {0};
    size_t count = 0;
    if (!culprit->parent->process)
        return;

    buf_printf(&line, "  pid %u, run by ", culprit->process->pid);
    for (const struct process_node *node = culprit->parent; node->process; node = node->parent) {
        bool is_outermost = !node->parent->process;
        if (!is_outermost && node->process->exec == node->parent->process->exec)
            continue;

        count++;
        if (count < SHOWN_ANCESTORS || is_outermost) {
            buf_puts(&line, count > SHOWN_ANCESTORS ? " < ..." : "");
            buf_puts(&line, count > 1 ? " < " : "");
            describe_program(&line, node->process);
        }
    }
    vec_push(lines, buf_take(&line));
}

static void add_stack(strings *lines, const struct event *crash)
{
    struct buf line = {0};
    size_t count = 0;

    list_each(function, crash->crash.stack) {
        if (count <= SHOWN_FRAMES)
            buf_printf(&line, "%s%s", count ? " < " : "  crashed in ",
                       count < SHOWN_FRAMES ? function : "...");
        count++;
    }
    if (count)
        vec_push(lines, buf_take(&line));
}

/* The frames of a script can lie far out in the stack, so they get a line of their own. */
static void add_script_frames(strings *lines, const struct model *model, const struct crash_fields *crash)
{
    AUTO(buf) struct buf frames = {0};

    describe_script_frames(&frames, model, crash);
    if (frames.size)
        vec_push(lines, xprintf("  %s", buf_text(&frames)));
    if (*crash->note)
        vec_push(lines, xprintf("  %s", crash->note));
}

static void add_suspect(strings *lines, const struct findings *findings)
{
    const struct process *process = findings->failure.suspect->process;
    struct buf line = {0};

    buf_printf(&line, "  just before, its child %s ", process_label(findings->model, process).text);
    describe_ending(&line, process);
    vec_push(lines, buf_take(&line));
}

/* A race that the culprit lost, or NULL. */
static const struct race *culprits_race(const struct findings *findings)
{
    const struct process_node *culprit = findings->failure.culprit;

    vec_each(race, &findings->races)
        if (culprit && process_is_within(race->reader.process, culprit->process))
            return race;
    return NULL;
}

/* Says whose lines follow, unless they are simply the culprit's. */
static void add_source_of_words(strings *lines, const struct findings *findings)
{
    const struct last_words *words = &findings->words;
    struct buf line = {0};

    if (words->relay && words->count) {
        buf_puts(&line, "  its output went to ");
        describe_program(&line, words->relay->process);
        buf_puts(&line, ", which then printed:");
    } else if (words->file) {
        buf_printf(&line, "  its output went to %s",
                   path_shorten(words->file, model_directory(findings->model)));
    } else if (words->certainty == OUTPUT_MIXED && words->count) {
        buf_puts(&line, "  printed while it ran, perhaps in part by others:");
    } else if (words->certainty == OUTPUT_GONE) {
        buf_puts(&line, "  what it printed, if anything, is too far from the end; ks-cat --output has it");
    }
    if (line.size)
        vec_push(lines, buf_take(&line));
}

/* The number of lines of the first error that are not among the last `shown` lines. */
static size_t error_lines_before(const struct last_words *words, size_t shown)
{
    size_t count = 0;

    while (count < words->first_error.count && words->first_error.lines[count].number < words->count - shown)
        count++;
    return count;
}

/* The first error says more than the last lines, so it takes the place of all but one of them if need be. */
static void add_words(strings *lines, const struct last_words *words, size_t limit)
{
    const struct numbered_line *error = words->first_error.lines;
    size_t shown = MIN(words->lines.count, limit);

    while (shown > 1 && error_lines_before(words, shown) && error_lines_before(words, shown) + shown >= limit)
        shown--;

    size_t error_lines = MIN(error_lines_before(words, shown), limit - shown);
    for (size_t i = 0; i < error_lines; i++) {
        size_t next = i + 1 < error_lines ? error[i + 1].number : words->count - shown;

        vec_push(lines, xprintf(PRINTED_PREFIX "%s", error[i].text));
        if (next > error[i].number + 1)
            strings_add(lines, "  ...");
    }
    for (size_t i = words->lines.count - shown; i < words->lines.count; i++)
        vec_push(lines, xprintf(PRINTED_PREFIX "%s", words->lines.at[i]));
}

static void describe_failure(strings *lines, const struct findings *findings, size_t limit)
{
    const struct process *process = findings->failure.culprit->process;

    add_headline(lines, findings);
    if (!limit)
        return;

    add_ancestors(lines, findings->failure.culprit);
    if (process->crash) {
        add_stack(lines, process->crash);
        add_script_frames(lines, findings->model, &process->crash->crash);
    }
    if (process->hindered)
        vec_push(lines, xprintf("  this may be the tracer's fault: %s", process->hindered->hindered.reason));
    if (findings->failure.suspect)
        add_suspect(lines, findings);
    if (culprits_race(findings))
        vec_push(lines, xprintf("  a race: %s", culprits_race(findings)->description));
    else
        describe_missing_files(lines, findings);
    add_source_of_words(lines, findings);
    add_words(lines, &findings->words, limit);
}

static bool was_running_alone(const struct process_node *node)
{
    vec_each(child, &node->children)
        if ((*child)->cut_short)
            return false;
    return node->cut_short;
}

static void add_running(strings *lines, const struct findings *findings, const struct process_node *node)
{
    struct buf line = {0};

    buf_printf(&line, "  %s, pid %u", process_label(findings->model, node->process).text, node->process->pid);
    if (findings->tree.timed) {
        buf_printf(&line, ", for %s", show_duration(node->ended - node->began).text);
        findings_main_activity(&line, findings, node);
    }
    vec_push(lines, buf_take(&line));
}

static const char *why_stopped(const struct model *model)
{
    switch (end_reason_of(model->end->end.reason)) {
    case END_REASON_TIMEOUT:
        return model->end->end.stalled ? "stalled" : "reached its timeout";
    case END_REASON_ENFORCED:
        return "was killed for breaking a claim";
    default:
        return "was interrupted";
    }
}

/* A parent that was waiting for its child is left out. */
static void describe_stop(strings *lines, const struct findings *findings, size_t limit)
{
    const struct process_tree *tree = &findings->tree;
    VEC(const struct process_node *) running = {0};

    for (size_t i = 0; i < tree->count; i++)
        if (was_running_alone(&tree->nodes[i]))
            vec_push(&running, &tree->nodes[i]);

    struct buf line = {0};
    buf_printf(&line, "The run %s", why_stopped(findings->model));
    if (running.count == 1)
        buf_printf(&line, " in %s", process_label(findings->model, running.at[0]->process).text);
    else if (running.count)
        buf_printf(&line, " with %s commands still running", show_count(running.count).text);
    vec_push(lines, buf_take(&line));

    if (limit && findings->model->breach)
        vec_push(lines, xprintf("  %s: %s", findings->model->breach->breach.claim,
                                findings->model->breach->breach.reason));
    for (size_t i = 0; i < MIN(running.count, limit); i++)
        add_running(lines, findings, running.at[i]);
    if (limit && running.count > limit)
        vec_push(lines, xprintf("  ... and %s more", show_count(running.count - limit).text));
    free(running.at);
}

void findings_cause(strings *lines, const struct findings *findings, size_t limit)
{
    if (findings->failure.culprit)
        describe_failure(lines, findings, limit);
    else if (findings->tree.stopped && !findings->hang.count)
        describe_stop(lines, findings, limit);
}

void findings_races(strings *lines, const struct findings *findings, size_t limit)
{
    const struct race *in_cause = culprits_race(findings);
    size_t count = 0;

    vec_each(race, &findings->races) {
        if (race == in_cause)
            continue;
        if (count < limit)
            strings_add(lines, race->description);
        count++;
    }
    if (limit && count > limit)
        vec_push(lines, xprintf("... and %s more", show_count(count - limit).text));
}
