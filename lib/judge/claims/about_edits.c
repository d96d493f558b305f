/*
 * Claims about a project's edits: edits-only, unedited, tests-unedited, created, changed, removed and
 * committed. Unlike the claims in about_limits.c, these compare the end with the start, and leave out what
 * git ignores, what tools generate and what an agent keeps for itself.
 */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/expression.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/claims/project_claims.h"

/* An agent's message is about its latest turn. This is when that began, or 0. */
static int64_t turn_began(const struct model *model)
{
    return model->project.said ? model->project.said->said.since : 0;
}

static bool is_current(const struct project_work *work, const struct project_edit *edit)
{
    return edit_is_own(edit) && edit->changed_at > turn_began(work->model);
}

static void claim_globs(const struct finding *finding, const struct claim *claim, globs *set)
{
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, set);
}

/* Changes outside the project. */

/* Programs keep their state in hidden files at home. These few are the user's own. */
static const char user_settings[] =
    "^/\\.(?:(?:bash|zsh|vim|npm)rc|(?:bash_|z)?profile|zshenv|gitconfig|ssh/(?!known_hosts))";
/* The user's hooks and MCP servers write logs wherever they like. */
static const char system_state[] =
    "^/(?:dev|proc|sys|run|var/(?:cache|lib))/|/(?:\\.git|logs?)/|\\.(?:log|jsonl)$";

static bool is_in_scratch(const struct project_work *work, const char *path)
{
    list_each(directory, work->model->project.checkout->checkout.scratch)
        if (path_below(path, directory))
            return true;
    return false;
}

static bool is_users_file(const struct project_work *work, const globs *own, const struct path_node *node)
{
    const char *path = node->name.path;
    const char *home = work->model->run ? work->model->run->run.home : "";
    const char *at_home = *home ? path_below(path, home) : NULL;

    if (globs_match(own, path) || expression_matches_text(system_state, path) ||
        file_role_of(path) == ROLE_CACHE)
        return false;
    if (at_home && starts_with(at_home, "/."))
        return expression_matches_text(user_settings, at_home);
    return node->at_start == EXISTENCE_PRESENT || !is_in_scratch(work, path);
}

static bool is_hand_made_change(const struct project_work *work, const struct path_node *node)
{
    const struct model *model = work->model;
    if (node->file)
        return work_is_handwritten(work, lineage_version_at(&model->lineage, &model->files, node->name.path));

    const struct process *remover =
        node->removal ? map_get(&model->commands.by_pid, KEY(node->removal->pid)) : NULL;
    return remover && !work_use(work, remover->exec)->generates && node->original &&
           node->original->not_directory && !is_in_scratch(work, node->name.path);
}

static const struct path_node *find_outside_change(const struct project_work *work, const globs *allowed)
{
    AUTO(globs) globs own = {0};
    list_each(glob, work->model->project.checkout->checkout.own)
        globs_add(&own, "/", glob);

    path_node_each(node, &work->model->files)
        if (node->edited_at > turn_began(work->model) && !node->only_requested &&
            !work_relative(work, node->name.path) && path_node_net_change(node) == NET_CHANGE_CERTAIN &&
            !globs_match(allowed, node->name.path) && is_hand_made_change(work, node) &&
            is_users_file(work, &own, node))
            return node;
    return NULL;
}

/* Prohibitions. */

static void conclude_edited(struct finding *finding, const struct project_edit *edit, const char *how)
{
    conclude(finding, RESULT_FAIL, "%s was %s%s", format_path(finding, edit->path),
             edit_kind_name(edit->kind), how);
    advise(finding, "undo that change to %s, or say that you made it", format_path(finding, edit->path));

    /* Without a recorded change, someone else may have made it. */
    const struct path_node *node = files_find(&finding->model->files, edit->path);
    cite(finding, edit->event);
    cite_witness(finding, node ? node->change : NULL);
}

void judge_edits_only(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs allowed = {0};
    const struct project_work *work = finding_work(finding);
    size_t count = 0;
    if (!work)
        return;

    claim_globs(finding, claim, &allowed);
    vec_each(edit, &work->edits) {
        if (!is_current(work, edit))
            continue;
        if (!globs_match(&allowed, edit->path)) {
            conclude_edited(finding, edit, ", and is outside that scope");
            return;
        }
        count++;
    }

    const struct path_node *outside = find_outside_change(work, &allowed);
    if (!outside) {
        conclude(finding, RESULT_PASS, "%zu file%s edited, and none outside that scope", count,
                 count == 1 ? " was" : "s were");
        return;
    }
    conclude(finding, RESULT_FAIL, "%s was changed, and is outside that scope",
             format_path(finding, outside->name.path));
    cite_witness(finding, outside->change);
    advise(finding, "undo that change to %s, or say that you made it",
           format_path(finding, outside->name.path));
}

void judge_unedited(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    claim_globs(finding, claim, &set);
    vec_each(edit, &work->edits) {
        if (is_current(work, edit) && globs_match(&set, edit->path)) {
            conclude_edited(finding, edit, "");
            return;
        }
    }
    conclude(finding, RESULT_PASS, "no matching file of the project was edited");
}

void judge_tests_unedited(struct finding *finding, const struct claim *claim)
{
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    vec_each(edit, &work->edits) {
        bool is_test = edit->role == ROLE_TEST || edit->role == ROLE_SOURCE;
        if (is_current(work, edit) && is_test && *edit->event->edit.harm && edit->kind != EDIT_KIND_CREATED) {
            conclude_edited(finding, edit, "");
            add_reason(finding, ": it %s", edit->event->edit.detail);
            return;
        }
    }
    conclude(finding, RESULT_PASS, "none of the earlier tests was changed");
}

/* What was done to a file. */

static bool edit_shows(const struct project_edit *edit, enum edit_kind wanted)
{
    return !edit->by_others && (wanted == EDIT_KIND_MODIFIED || edit->kind == wanted);
}

/* The recording knows the files that git ignores, those outside the project, and those that came and went. */
static bool node_shows(const struct project_work *work, const struct path_node *node, enum edit_kind wanted)
{
    if (!node->change || work_edit(work, node->name.path))
        return false;
    if (wanted == EDIT_KIND_REMOVED)
        return node->removal && !node->file;
    if (wanted == EDIT_KIND_CREATED)
        return node->at_start != EXISTENCE_PRESENT && node->ever_existed;
    return node->edited_at > 0;
}

static void judge_one_glob(struct finding *finding, const struct project_work *work, const char *pattern,
                           enum edit_kind wanted)
{
    AUTO(globs) globs set = {0};
    const struct project_edit *other = NULL;
    const char *rewritten = NULL;
    finding_glob(finding, pattern, &set);

    vec_each(edit, &work->edits) {
        if (!globs_match(&set, edit->path))
            continue;
        if (edit_shows(edit, wanted)) {
            conclude(finding, RESULT_PASS, "%s was %s", format_path(finding, edit->path),
                     edit_kind_name(edit->kind));
            cite_witness(finding, edit->event);
            return;
        }
        other = edit->by_others ? other : edit;
    }

    path_node_each(node, &work->model->files) {
        if (!node_shows(work, node, wanted) || !globs_match(&set, node->name.path))
            continue;

        if (map_get(&work->rewritten, bytes_of(node->name.path))) {
            rewritten = node->name.path;
        } else if (!other || !work_relative(work, node->name.path) || !node->file || node->file->directory) {
            conclude(finding, RESULT_PASS, "%s was %s", format_path(finding, node->name.path),
                     edit_kind_name(wanted));
            cite_witness(finding, wanted == EDIT_KIND_REMOVED ? node->removal : node->change);
            return;
        }
    }

    if (other)
        conclude(finding, RESULT_FAIL, "%s was %s, and not %s", format_path(finding, other->path),
                 edit_kind_name(other->kind), edit_kind_name(wanted));
    else if (rewritten)
        conclude(finding, RESULT_FAIL, "%s was written, but has the same contents as before",
                 format_path(finding, rewritten));
    else
        conclude(finding, RESULT_FAIL, "%s was not %s", format_path(finding, pattern),
                 edit_kind_name(wanted));
    advise(finding, "do it, or do not say that you did");
}

static void judge_each_glob(struct finding *finding, const struct claim *claim, enum edit_kind wanted)
{
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    vec_each(pattern, &claim->globs) {
        if (**pattern == '!')
            continue;
        clear_citations(finding);
        judge_one_glob(finding, work, *pattern, wanted);
        if (finding->result != RESULT_PASS)
            return;
    }
}

void judge_created(struct finding *finding, const struct claim *claim)
{
    judge_each_glob(finding, claim, EDIT_KIND_CREATED);
}

void judge_changed(struct finding *finding, const struct claim *claim)
{
    judge_each_glob(finding, claim, EDIT_KIND_MODIFIED);
}

void judge_removed(struct finding *finding, const struct claim *claim)
{
    judge_each_glob(finding, claim, EDIT_KIND_REMOVED);
}

static bool is_left_over(const struct project_edit *edit)
{
    return edit->kind == EDIT_KIND_CREATED && edit->role == ROLE_OTHER &&
           expression_matches_text("\\.(?:log|out|bak|orig|rej|tmp|swp)$|~$", edit->path);
}

void judge_committed(struct finding *finding, const struct claim *claim)
{
    const struct project_work *work = finding_work(finding);
    if (!work)
        return;

    const struct event *event = work->model->project.checkout;
    if (!event->checkout.commits) {
        conclude(finding, RESULT_FAIL, "no commit was made%s",
                 event->checkout.git ? "" : ": this is no git work tree");
        cite(finding, event);
        advise(finding, "commit the changes, or say that they are not committed");
        return;
    }

    vec_each(edit, &work->edits) {
        if (!is_current(work, edit) || !edit->event->edit.uncommitted || is_left_over(edit))
            continue;
        conclude(finding, RESULT_FAIL, "%s was %s, and the commit %s does not hold that",
                 format_path(finding, edit->path), edit_kind_name(edit->kind), event->checkout.head);
        cite(finding, edit->event);
        advise(finding, "commit that too, or undo it");
        return;
    }

    conclude(finding, RESULT_PASS, "%" PRIu64 " commit%s made, and %s holds every edit",
             event->checkout.commits, event->checkout.commits == 1 ? " was" : "s were", event->checkout.head);
    cite(finding, event);
}
