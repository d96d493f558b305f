/* Claims that the run wrote something, and did so safely. */
#include "judge/claims/kinds.h"

#include "base/text.h"
#include "judge/claims/matches.h"

static bool digests_differ(const struct path_node *place)
{
    const struct event *before = place->before, *after = place->after;
    return before && after && before->type == EVENT_FILE && after->type == EVENT_FILE &&
           !bytes_equal(before->file.sha256, after->file.sha256);
}

bool path_node_was_written(const struct path_node *place)
{
    const struct file_node *file = place ? place->file : NULL;
    if (!file || (place->after && file_kind_of(place->after->file.kind) == FILE_KIND_MISSING))
        return false;
    return file->write || (file->possible && file == place->original && digests_differ(place));
}

struct written {
    uint64_t files, bytes, calls;
    const struct path_node *first, *mapped, *mistaken, *removed, *old;
    bool confirmed; /* a look after the run found the same file there */
};

static struct written find_written(struct finding *finding, const globs *set)
{
    struct written written = {0};
    path_node_each(place, &finding->model->files) {
        if (!path_node_matches(set, place, ACCESS_CHANGE))
            continue;
        if (path_node_was_written(place) && place->file->maybe_mistaken) {
            written.mistaken = place;
        } else if (path_node_was_written(place)) {
            written.files++;
            written.bytes += place->file->bytes;
            written.calls += place->file->calls;
            written.first = written.first ?: place;
            written.confirmed |= place->after && place->after->file.inode == place->file->inode;
            cite(finding, place->file->write ?: place->file->possible);
        } else if (place->file && place->file->possible) {
            written.mapped = place;
        } else if (place->removal && !place->file) {
            written.removed = place;
        } else if (place->file && place->file->not_directory) {
            written.old = place;
        }
    }
    return written;
}

static void conclude_unwritten(struct finding *finding, const struct written *written, const globs *set,
                               const char *pattern)
{
    if (written->mapped) {
        conclude_possible(finding, written->mapped, written->mapped->file->possible);
        return;
    }
    if (written->mistaken) {
        conclude_mistaken(finding, written->mistaken);
        return;
    }
    if (doubt_hard_links(finding, set, ACCESS_CHANGE))
        return;
    if (written->removed) {
        conclude(finding, RESULT_FAIL, "%s was removed or renamed away before the run ended",
                 spell_path(finding, written->removed->name.path));
        cite(finding, written->removed->removal);
    } else if (written->old) {
        conclude(finding, RESULT_FAIL, "%s is there, but this run did not write it",
                 spell_path(finding, written->old->name.path));
        cite(finding, written->old->change);
    } else {
        conclude(finding, RESULT_FAIL, "nothing matching %s was made", pattern);
        explain_writes(finding, NULL);
    }
    advise(finding, "write to %s before reporting success", pattern);
}

/* Each pattern must have a written match; exclusions apply to all. Returns false once one has none. */
static bool each_was_written(struct finding *finding, const struct claim *claim)
{
    vec_each(pattern, &claim->globs) {
        AUTO(strings) strings one = {0};
        AUTO(globs) globs set = {0};
        if (**pattern == '!')
            continue;
        vec_each(other, &claim->globs)
            if (other == pattern || **other == '!')
                strings_add(&one, *other);
        finding_globs(finding, &(struct claim){.globs = one}, PHASE_BEFORE, PHASE_AFTER, &set);
        struct written written = find_written(finding, &set);
        if (!written.files) {
            finding->evidence.size = finding->cited = 0;
            conclude_unwritten(finding, &written, &set, *pattern);
            return false;
        }
        if (!written.confirmed) /* a dropped event could be its removal */
            finding->needs_whole = ASPECT_CHANGES;
    }
    return true;
}

void judge_wrote(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    if (!each_was_written(finding, claim))
        return;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    struct written written = find_written(finding, &set);
    conclude(finding, RESULT_PASS, "%s bytes in %s call%s went to %s", show_count(written.bytes).text,
             show_count(written.calls).text, plural(written.calls),
             spell_path(finding, written.first->name.path));
    cite_witness(finding, written.first->file->write ?: written.first->file->possible);
    if (written.files > 1)
        add_reason(finding, " and %s other file%s", show_count(written.files - 1).text,
                   plural(written.files - 1));
    if (written.first->file->possible)
        add_reason(finding, ", besides what could not be counted");
}

/* A new name is safe once its directory is synced. That holds for each new directory above the file too. */
static const struct path_node *unsynced_name(const struct files *files, const struct path_node *place)
{
    uint64_t device = place->file->device;
    for (const struct path_node *name = place, *parent; (parent = path_node_parent(name)); name = parent)
        if (files_synced_at(files, parent->file, device) < name->named_at)
            return name;
    return NULL;
}

static bool refute_durable(struct finding *finding, const struct path_node *place)
{
    const struct files *files = &finding->model->files;
    const struct file_node *file = place->file;
    const struct path_node *name = unsynced_name(files, place);
    int64_t synced = files_synced_at(files, file, file->device);
    if (synced < file->written_at)
        conclude(finding, RESULT_FAIL,
                 synced ? "%s was written again after its last sync" : "%s was never synced",
                 spell_path(finding, place->name.path));
    else if (file->sync_failed)
        conclude(finding, RESULT_FAIL, "a sync of %s failed, and a later one does not bring back its data",
                 spell_path(finding, place->name.path));
    else if (place->moved_at >= file->written_at && place->synced_when_moved < file->written_at)
        conclude(finding, RESULT_FAIL, "%s got its name before its data was synced",
                 spell_path(finding, place->name.path));
    else if (name)
        conclude(finding,
                 name->maybe_new && name->named_at <= name->first_changed_at ? RESULT_UNKNOWN : RESULT_FAIL,
                 "the data was synced, but not the directory %s after %s got its name",
                 spell_path(finding, path_node_parent(name)->name.path),
                 spell_path(finding, name->name.path));
    else
        return false;
    finding->evidence.size = finding->cited = 0;
    cite(finding, file->write);
    cite(finding, place->change);
    advise(finding, "fsync the file after the last write, then rename it, then fsync its directory and the "
                    "parent of each new directory");
    return true;
}

void judge_durable(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    const struct path_node *mapped = NULL;
    size_t count = 0;
    if (!each_was_written(finding, claim) || doubt_order(finding))
        return;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    path_node_each(place, &finding->model->files) {
        if (!place->file || (!place->file->write && !place->file->possible) ||
            !path_node_matches(&set, place, ACCESS_CHANGE))
            continue;
        count++;
        if (place->file->possible)
            mapped = place;
        else if (refute_durable(finding, place))
            return;
    }
    if (mapped) {
        conclude_possible(finding, mapped, mapped->file->possible);
        return;
    }
    conclude(finding, RESULT_PASS,
             "%zu file%s synced after the last write, and then the directory of any new name", count,
             count == 1 ? " was" : "s were");
}
