/* Claims that the run wrote something, and did so safely: wrote and durable. */
#include "judge/claims/kinds.h"

#include "base/text.h"
#include "judge/claims/matches.h"

/* What became of the paths that some globs match. */
struct write_summary {
    uint64_t files, bytes, calls;  /* of those that were written */
    const struct path_node *first; /* the first of them */
    bool confirmed;                /* the scan after the run found one of them in place */

    /* One path for each reason not to count it as written, or NULL. */
    const struct path_node *maybe_written, *misidentified, *removed, *unwritten;
};

static struct write_summary find_written(struct finding *finding, const globs *set)
{
    struct write_summary written = {0};

    AUTO(path_nodes) path_nodes near = finding_paths_near(finding, set);
    vec_each(each, &near) {
        const struct path_node *node = *each;
        struct event after;

        if (!path_node_matches(set, node, ACCESS_CHANGE))
            continue;
        if (path_node_was_written(node) && node->file->maybe_misidentified) {
            written.misidentified = node;
        } else if (path_node_was_written(node)) {
            written.files++;
            written.bytes += node->file->bytes;
            written.calls += node->file->calls;
            if (!written.first)
                written.first = node;
            written.confirmed |=
                path_node_scanned(node, RUN_PHASE_AFTER, &after) && after.file.inode == node->file->inode;
            cite(finding, node->file->write ?: node->file->possible_change);
        } else if (node->file && node->file->possible_change) {
            written.maybe_written = node;
        } else if (node->removal && !node->file) {
            written.removed = node;
        } else if (node->file && node->file->not_directory) {
            written.unwritten = node;
        }
    }
    return written;
}

static void conclude_unwritten(struct finding *finding, const struct write_summary *written, const globs *set,
                               const char *pattern)
{
    if (written->maybe_written) {
        conclude_possible_change(finding, written->maybe_written,
                                 written->maybe_written->file->possible_change);
        return;
    }
    if (written->misidentified) {
        conclude_misidentified(finding, written->misidentified);
        return;
    }
    if (unknown_if_hard_linked(finding, set, ACCESS_CHANGE))
        return;

    if (written->removed) {
        conclude(finding, RESULT_FAIL, "%s was removed or renamed away before the run ended",
                 format_path(finding, written->removed->name.path));
        cite(finding, written->removed->removal);
    } else if (written->unwritten) {
        conclude(finding, RESULT_FAIL, "%s is there, but this run did not write it",
                 format_path(finding, written->unwritten->name.path));
        cite(finding, written->unwritten->change);
    } else {
        conclude(finding, RESULT_FAIL, "nothing matching %s was made", pattern);
        explain_writes(finding, NULL);
    }
    advise(finding, "write to %s before reporting success", pattern);
}

/* Each glob must have a match that was written, and the exclusions apply to all of them. If one has none,
 * this concludes and returns false. */
static bool each_was_written(struct finding *finding, const struct claim *claim)
{
    AUTO(strings) strings exclusions = {0};
    vec_each(pattern, &claim->globs)
        if (**pattern == '!')
            strings_add(&exclusions, *pattern);

    vec_each(pattern, &claim->globs) {
        AUTO(strings) strings one = {0};
        AUTO(globs) globs set = {0};
        if (**pattern == '!')
            continue;

        strings_add(&one, *pattern);
        vec_each(exclusion, &exclusions)
            strings_add(&one, *exclusion);
        finding_globs(finding, &(struct claim){.globs = one}, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);

        struct write_summary written = find_written(finding, &set);
        if (!written.files) {
            clear_citations(finding);
            conclude_unwritten(finding, &written, &set, *pattern);
            return false;
        }

        /* Unless a scan found the file, a dropped event could be its removal. */
        if (!written.confirmed)
            finding->needs_undropped = ASPECT_CHANGES;
    }
    return true;
}

void judge_wrote(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    if (!each_was_written(finding, claim))
        return;

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    struct write_summary written = find_written(finding, &set);
    if (!written.first)
        return;

    conclude(finding, RESULT_PASS, "%s bytes in %s call%s went to %s", show_count(written.bytes).text,
             show_count(written.calls).text, plural(written.calls),
             format_path(finding, written.first->name.path));
    cite_witness(finding, written.first->file->write ?: written.first->file->possible_change);
    if (written.files > 1)
        add_reason(finding, " and %s other file%s", show_count(written.files - 1).text,
                   plural(written.files - 1));
    if (written.first->file->possible_change)
        add_reason(finding, ", besides what could not be counted");
}

/* A new name is on disk once its directory is synced, and the same holds for each new directory above it.
 * Returns the first such name that is not on disk, or NULL. */
static const struct path_node *unsynced_name(const struct files *files, const struct path_node *node)
{
    uint64_t device = node->file->device;

    for (const struct path_node *name = node; path_node_parent(name); name = path_node_parent(name))
        if (files_synced_at(files, path_node_parent(name)->file, device) < name->named_at)
            return name;
    return NULL;
}

/* The name needs no sync of its directory if it was there before the run, which an open with O_CREAT can
 * leave open. */
static bool may_be_old_name(const struct path_node *node)
{
    return node->maybe_new && node->named_at <= node->first_changed_at;
}

static bool conclude_if_not_durable(struct finding *finding, const struct path_node *node)
{
    const struct files *files = &finding->model->files;
    const struct file_node *file = node->file;
    const struct path_extra *extra = path_node_extra(node);
    const struct path_node *name = unsynced_name(files, node);
    int64_t synced = files_synced_at(files, file, file->device);

    if (synced < file->written_at)
        conclude(finding, RESULT_FAIL,
                 synced ? "%s was written again after its last sync" : "%s was never synced",
                 format_path(finding, node->name.path));
    else if (file->sync_failed)
        conclude(finding, RESULT_FAIL, "a sync of %s failed, and a later one does not bring back its data",
                 format_path(finding, node->name.path));
    else if (extra->moved_at >= file->written_at && extra->synced_when_moved < file->written_at)
        conclude(finding, RESULT_FAIL, "%s got its name before its data was synced",
                 format_path(finding, node->name.path));
    else if (name)
        conclude(finding, may_be_old_name(name) ? RESULT_UNKNOWN : RESULT_FAIL,
                 "the data was synced, but not the directory %s after %s got its name",
                 format_path(finding, path_node_parent(name)->name.path),
                 format_path(finding, name->name.path));
    else
        return false;

    clear_citations(finding);
    cite(finding, file->write);
    cite(finding, node->change);
    advise(finding, "fsync the file after the last write, then rename it, then fsync its directory and the "
                    "parent of each new directory");
    return true;
}

void judge_durable(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    const struct path_node *maybe_written = NULL;
    size_t count = 0;

    if (!each_was_written(finding, claim) || unknown_if_unordered(finding))
        return;

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (!node->file || (!node->file->write && !node->file->possible_change) ||
            !path_node_matches(&set, node, ACCESS_CHANGE))
            continue;
        count++;
        if (node->file->possible_change)
            maybe_written = node;
        else if (conclude_if_not_durable(finding, node))
            return;
    }

    if (maybe_written) {
        conclude_possible_change(finding, maybe_written, maybe_written->file->possible_change);
        return;
    }
    conclude(finding, RESULT_PASS,
             "%zu file%s synced after the last write, and then the directory of any new name", count,
             count == 1 ? " was" : "s were");
}
