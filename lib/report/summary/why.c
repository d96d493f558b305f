/* Prints two trees of alternating files and commands, one backwards from a file and one forwards. */
#include "report/summary/why.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/render.h"
#include "judge/claims/claim.h"
#include "judge/work/reach.h"

#define DEPTH_LIMIT 24
#define BRANCH_LIMIT 12     /* for each file or command */
#define TREE_LINE_LIMIT 300 /* for each tree */
#define COMMAND_LIMIT 100

struct tree_printer {
    struct buf *out;
    const struct model *model;
    version_list *outputs; /* what each process wrote, by its index */
    bool forwards;

    bool *shown; /* by the version's index */
    size_t lines;
};

static bool begin_line(struct tree_printer *printer, int depth)
{
    if (printer->lines++ == TREE_LINE_LIMIT)
        buf_puts(printer->out, "  (the rest is left out)\n");
    if (printer->lines > TREE_LINE_LIMIT)
        return false;
    buf_printf(printer->out, "%*s", 2 * (depth + 1), "");
    return true;
}

static void add_command(struct buf *out, const struct version_use *use)
{
    AUTO(buf) struct buf words = {0};
    const struct event *exit = use->process->exit;

    text_words(&words, use->exec ? use->exec->exec.argv : (struct bytes){0});
    text_abridge(out, buf_bytes(&words), COMMAND_LIMIT);
    buf_printf(out, " (pid %u", use->process->pid);

    if (exit && use->exec == use->process->exec && exit->exit.signal)
        buf_printf(out, ", killed by %s", show_signal(exit->exit.signal).text);
    else if (exit && use->exec == use->process->exec)
        buf_printf(out, ", exited %" PRIu64, exit->exit.status);
    buf_puts(out, ")\n");
}

static void add_version(struct buf *out, const struct model *model, const struct file_version *version)
{
    const struct file_version *now = lineage_version_at(&model->lineage, &model->files, version->path);

    if (!*version->path) {
        buf_puts(out, "a pipe\n");
        return;
    }
    text_word(out, path_shorten(version->path, model_directory(model)));
    if (now && now != version)
        buf_puts(out, " (an earlier version)");
    buf_char(out, '\n');
}

/* The system's libraries and headers would bury the project's own files. */
static bool is_worth_showing(const struct tree_printer *printer, const struct file_version *version)
{
    return !printer->shown[version->index] &&
           (version->writers.count || path_below(version->path, model_directory(printer->model)));
}

static void list_neighbours(const struct tree_printer *printer, const struct version_use *use,
                            version_list *list)
{
    const struct model *model = printer->model;

    /* An agent reads and writes everything, so its files have nothing to do with each other. */
    if (model->project.said && !use->process->parent)
        return;

    if (!printer->forwards) {
        vec_each(input, lineage_inputs(&model->lineage, use->process))
            if (input->time <= use->time)
                vec_push(list, input->version);
        return;
    }
    vec_each(output, &printer->outputs[use->process->index])
        vec_each(writer, &(*output)->writers)
            if (writer->process == use->process && writer->time >= use->time &&
                ((*output)->readers.count || *(*output)->path))
                vec_push(list, *output);
}

/* A linker reads back its own output. */
static bool is_writer(const struct file_version *version, const struct version_use *use)
{
    vec_each(writer, &version->writers)
        if (writer->process == use->process && writer->exec == use->exec)
            return true;
    return false;
}

static void add_uses(struct tree_printer *printer, const struct file_version *version, int depth);

static void add_neighbours(struct tree_printer *printer, const struct version_use *use, int depth)
{
    version_list neighbours = {0};
    size_t count = 0;

    list_neighbours(printer, use, &neighbours);
    vec_each(version, &neighbours) {
        if (!is_worth_showing(printer, *version) || count++ >= BRANCH_LIMIT || !begin_line(printer, depth))
            continue;
        add_version(printer->out, printer->model, *version);
        add_uses(printer, *version, depth + 1);
    }
    if (count > BRANCH_LIMIT && begin_line(printer, depth))
        buf_printf(printer->out, "and %zu more\n", count - BRANCH_LIMIT);
    free(neighbours.at);
}

static void add_uses(struct tree_printer *printer, const struct file_version *version, int depth)
{
    const struct version_use *uses = printer->forwards ? version->readers.at : version->writers.at;
    size_t count = printer->forwards ? version->readers.count : version->writers.count;

    printer->shown[version->index] = true;
    for (size_t i = 0; i < MIN(count, BRANCH_LIMIT); i++) {
        if (printer->forwards && is_writer(version, &uses[i]))
            continue;
        if (!begin_line(printer, depth))
            return;

        bool runs_it = printer->forwards && uses[i].exec && streq(uses[i].exec->exec.path, version->path);

        if (printer->forwards)
            buf_puts(printer->out, runs_it ? "run as " : "read by ");
        else
            buf_puts(printer->out, "written by ");
        add_command(printer->out, &uses[i]);
        if (depth < DEPTH_LIMIT)
            add_neighbours(printer, &uses[i], depth + 1);
    }
    if (count > BRANCH_LIMIT && begin_line(printer, depth))
        buf_printf(printer->out, "and %zu more\n", count - BRANCH_LIMIT);
}

static void add_tree(struct tree_printer *printer, const struct file_version *version, const char *title,
                     const char *if_empty)
{
    AUTO_FREE bool *shown = xcalloc(printer->model->lineage.versions.count, sizeof(bool));

    printer->shown = shown;
    printer->lines = 0;
    buf_printf(printer->out, "\n%s\n", title);
    add_uses(printer, version, 0);
    if (!printer->lines)
        buf_printf(printer->out, "  %s\n", if_empty);
    printer->shown = NULL;
}

static void add_answer(struct buf *out, const struct model *model, const char *path,
                       const struct file_version *version)
{
    text_word(out, path_shorten(path, model_directory(model)));
    if (version->writers.count)
        buf_printf(out, " was last written at %s.\n", show_date(version->began).text);
    else
        buf_puts(out, " is as it was before the run.\n");

    if (model->project.checkout) {
        AUTO(project_work) struct project_work *work = project_work_new(model);
        AUTO(reach) struct reach reach = {.work = work};

        reach_add_passing_runs(&reach);
        buf_printf(out, "That version reached %s passing test.\n", reach_has_path(&reach, path) ? "a" : "no");
    }

    AUTO_FREE char *gap = model_gap(model, ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS).reason;
    if (gap) {
        buf_puts(out, "This may be incomplete: ");
        text_escape(out, bytes_of(gap));
        buf_puts(out, ".\n");
    }
}

/* As in an agent's message, the end of a path is enough if one edited file has it. */
static char *find_path(const struct model *model, const char *path)
{
    AUTO_FREE char *absolute = anchor_path(anchor_of(model), path);
    AUTO_FREE char *ending = xprintf("/%s", path);
    const struct path_node *node = files_find(&model->files, absolute);
    const char *found = NULL;
    size_t count = 0;

    vec_each(edit, &model->project.edits) {
        if (ends_with((*edit)->edit.path, ending)) {
            found = (*edit)->edit.path;
            count++;
        }
    }
    return count == 1 && !(node && node->ever_existed) ? xstrdup(found) : TAKE(absolute);
}

int report_why(struct buf *out, const struct model *model, const char *path)
{
    AUTO_FREE char *absolute = find_path(model, path);
    const struct path_node *node = files_find(&model->files, absolute);
    const struct file_version *version = lineage_version_at(&model->lineage, &model->files, absolute);

    /* For a file that is gone, the last version that had its name is the one to ask about. */
    for (size_t i = model->lineage.versions.count; i > 0 && !version; i--)
        if (streq(model->lineage.versions.at[i - 1]->path, absolute))
            version = model->lineage.versions.at[i - 1];
    if (!version && node && node->first_changed_at == 0 && node->name.first_child)
        return fail("%s is a directory; name a file in it", absolute);
    if (!version)
        return fail("the evidence shows no process reading or writing %s", absolute);

    size_t process_count = model->commands.processes.count;
    AUTO_FREE version_list *outputs = xcalloc(process_count, sizeof(*outputs));
    vec_each(each, &model->lineage.versions)
        vec_each(writer, &(*each)->writers)
            vec_push(&outputs[writer->process->index], *each);

    struct tree_printer printer = {.out = out, .model = model, .outputs = outputs};
    add_answer(out, model, absolute, version);
    if (node && !node->file)
        buf_puts(out, "It has been removed since.\n");
    add_tree(&printer, version, "Where it came from", "nothing in this run");
    printer.forwards = true;
    add_tree(&printer, version, "Where it went", "nothing read it");

    for (size_t i = 0; i < process_count; i++)
        free(outputs[i].at);
    return 0;
}
