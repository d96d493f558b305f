/*
 * An edit is a file that the latest checkout found changed. The recording says when that happened, and
 * whether a tool did it.
 *
 * People test a change and then stash and pop it, or commit it on a branch and merge that. git then writes
 * the file anew, with the contents that were tested. The recording has no contents, but git names its objects
 * after them. If a process made the object of the final contents, and had read just one version of the file,
 * then that version had those contents too. It is called the final version's twin.
 *
 * No process makes an object that git already has. Then only a plain stash and pop is recognised.
 */
#include "judge/work/edits.h"

#include "base/expression.h"
#include "base/path.h"

void edits_list(struct project_work *work)
{
    const struct model *model = work->model;
    AUTO_FREE char *gap = model_gap(model, ASPECT_CHANGES).reason;

    vec_each(event, &model->project.edits) {
        const struct edit_fields *edit = &(*event)->edit;
        const char *relative = work_relative(work, edit->path) ?: edit->path;
        int64_t recorded = work_changed_at(work, edit->path);

        /* A time in the future was set on purpose, and says nothing. */
        int64_t modified = edit->mtime <= (*event)->time ? edit->mtime : 0;
        vec_push(&work->edits, (struct project_edit){
                                   .event = *event,
                                   .path = edit->path,
                                   .relative = relative,
                                   .kind = edit_kind_of(edit->kind),
                                   .role = file_role_of(relative),
                                   .version = lineage_version_at(&model->lineage, &model->files, edit->path),
                                   .changed_at = MAX(recorded, modified) ?: (*event)->time,
                                   .by_others = !recorded && !gap,
                               });
    }
    vec_each(edit, &work->edits)
        map_put(&work->edit_by_path, bytes_of(edit->path))->value = edit;

    list_each(relative, model->project.checkout->checkout.rewritten) {
        AUTO_FREE char *path = path_absolute(work->top, relative);
        map_put(&work->rewritten, bytes_of(path))->value = work;
    }
}

static const struct version_use *last_writer(const struct file_version *version)
{
    return version && version->writers.count ? &version->writers.at[version->writers.count - 1] : NULL;
}

/* Returns the process that made the object from which git wrote the final version, or NULL. */
static const struct process *find_storer(const struct project_work *work, const struct project_edit *edit)
{
    const struct model *model = work->model;
    const struct version_use *restorer = last_writer(edit->version);
    if (!restorer || !restorer->exec || !streq(path_basename(restorer->exec->exec.path), "git"))
        return NULL;

    const struct version_use *storer =
        last_writer(lineage_version_at(&model->lineage, &model->files, edit->event->edit.object));
    return storer ? storer->process : NULL;
}

static bool was_read_by(const struct file_version *version, const struct process *process)
{
    vec_each(reader, &version->readers)
        if (reader->process == process)
            return true;
    return false;
}

/* The versions of a path must come in the order in which they began. */
static void consider_as_twin(const struct project_work *work, struct project_edit *edit,
                             const struct file_version *version)
{
    const struct process *storer = find_storer(work, edit);
    if (!storer)
        return;

    if (edit->twin && !edit->twin_until)
        edit->twin_until = version->began;
    if (version == edit->version || !was_read_by(version, storer))
        return;

    /* With a second candidate, nothing shows which of them was stored. */
    bool is_first = !edit->twin_until;
    edit->twin = is_first ? version : NULL;
}

static bool is_running(const struct process *process, const char *expression)
{
    AUTO_FREE char *line = process->exec ? command_line_of(effective_command(&process->exec->exec)) : NULL;
    return line && expression_matches_text(expression, line);
}

/* Whether git stash wrote `shelf` over a file, and the pop of that same stash wrote `final`. */
static bool is_stash_and_pop(const struct project_work *work, const struct file_version *shelf,
                             const struct file_version *final)
{
    const struct version_use *reset = last_writer(shelf), *pop = last_writer(final);
    const struct process *stash = reset ? reset->process->parent : NULL;
    if (!stash || !pop || !is_running(stash, "^git stash(?: |$)") ||
        !is_running(pop->process, "^git stash (?:pop|apply)(?: -q| --quiet| --index)*$"))
        return false;

    /* Dropping a stash does not read it, so this fails if an older one was popped. */
    vec_each(input, lineage_inputs(&work->model->lineage, pop->process)) {
        const struct version_use *writer = last_writer(input->version);
        if (writer && writer->process == stash && strstr(input->version->path, "/objects/"))
            return true;
    }
    return false;
}

/* The two versions of a path before the one that is being looked at. */
struct recent_versions {
    const struct file_version *older, *newer;
};

void edits_trace(struct project_work *work)
{
    AUTO_FREE struct recent_versions *recents = xcalloc(work->edits.count + 1, sizeof(*recents));

    vec_each(edit, &work->edits)
        edit->by_product = edit->kind == EDIT_KIND_CREATED && last_writer(edit->version) &&
                           !work_is_handwritten(work, edit->version);

    vec_each(version, &work->model->lineage.versions) {
        struct project_edit *edit = map_get(&work->edit_by_path, bytes_of((*version)->path));
        if (!edit)
            continue;
        consider_as_twin(work, edit, *version);

        struct recent_versions *recent = &recents[edit - work->edits.at];
        if (*version == edit->version && !edit->twin && recent->older &&
            is_stash_and_pop(work, recent->newer, *version)) {
            edit->twin = recent->older;
            edit->twin_until = recent->newer->began;
        }
        *recent = (struct recent_versions){.older = recent->newer, .newer = *version};
    }

    vec_each(edit, &work->edits) {
        if (edit->twin)
            vec_push(&work->twinned, edit);
        if (!edit->by_product)
            work->last_edited_at = MAX(work->last_edited_at, edit->changed_at);
    }
}

bool edit_had_twin_during(const struct project_edit *edit, const struct event *exec,
                          const struct process *process)
{
    const struct version_use *writer = last_writer(edit->twin);
    return writer && writer->time <= exec->time && process->exit && process->exit->time <= edit->twin_until;
}

const struct project_edit *edit_shelved_at(const struct project_work *work, int64_t time)
{
    vec_each(edit, &work->twinned)
        if ((*edit)->role != ROLE_DOCUMENT && (*edit)->twin_until <= time && time < (*edit)->changed_at)
            return *edit;
    return NULL;
}
