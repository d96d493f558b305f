/* Matches globs against the file model, taking symbolic links, hard links and redaction into account. */
#include "judge/claims/matches.h"

#include <sys/stat.h>

#include "base/path.h"
#include "judge/claims/patterns.h"

const struct event *path_node_access(const struct path_node *node, enum access access)
{
    if (access == ACCESS_CHANGE)
        return node->change;
    if (node->read)
        return node->read;

    /* The file that began here counts wherever it was when it was read. */
    if (node->original && node->original->read_as)
        return node->original->read_as->read;
    return node->read_by_any_name;
}

const struct event *path_node_possible_access(const struct path_node *node, enum access access)
{
    return path_node_access(node, access) ?: node->got_read_file ? node->change : NULL;
}

const char *path_node_describe_access(const struct path_node *node, enum access access)
{
    if (access == ACCESS_CHANGE)
        return "changed";
    return path_node_access(node, access) ? "read" : "possibly read";
}

bool path_node_maybe_misidentified(const struct path_node *node)
{
    return (node->file && node->file->maybe_misidentified) ||
           (node->original && node->original->maybe_misidentified);
}

void conclude_misidentified(struct finding *finding, const struct path_node *node)
{
    conclude(finding, RESULT_UNKNOWN,
             "a name was replaced before it was clear whether it was a hard link of %s",
             format_path(finding, node->name.path));
    advise(finding, "give ks-run --hash for the directories that hold its hard links");
}

/* Trees such as a Python environment link to the host's programs, and using one of those does not count as
 * reading the tree. */
static bool is_installed_software(const struct path_node *node)
{
    struct event before;

    return path_below(node->name.path, "/usr") ||
           (path_node_scanned(node, RUN_PHASE_BEFORE, &before) &&
            file_kind_of(before.file.kind) == FILE_KIND_FILE && before.file.mode & S_IXOTH);
}

bool path_node_matches(const globs *set, const struct path_node *node, enum access access)
{
    if (globs_match(set, node->name.path))
        return true;
    if (!path_node_extra(node)->symlinks.count || !node->before || globs_exclude(set, node->name.path))
        return false;

    /* A link to a directory is left to unknown_if_below_symlink(). */
    struct event before;
    enum file_kind kind = file_kind_of(path_node_scanned(node, RUN_PHASE_BEFORE, &before)->file.kind);
    if (kind != FILE_KIND_FILE && kind != FILE_KIND_MISSING)
        return false;
    if (access == ACCESS_READ && is_installed_software(node))
        return false;

    vec_each(link, &path_node_extra(node)->symlinks)
        if (globs_match(set, (*link)->name.path))
            return true;
    return false;
}

/* Returns a symbolic link to a directory above `node` through which `node` has a matching path, or NULL. */
static const struct path_node *link_above(const globs *set, const struct path_node *node)
{
    for (const struct path_node *above = path_node_parent(node); above; above = path_node_parent(above)) {
        vec_each(link, &path_node_extra(above)->symlinks) {
            AUTO_FREE char *path = trie_node_moved_path(&node->name, &above->name, &(*link)->name);
            if (globs_match(set, path) && !globs_exclude(set, node->name.path))
                return *link;
        }
    }
    return NULL;
}

/* A process that has called chdir through a symbolic link leaves no trace of the link in its later paths, so
 * it is not known whether it used the link. */
static bool unknown_if_below_symlink(struct finding *finding, const globs *set, enum access access)
{
    if (!finding->model->files.any_symlinks)
        return false;

    path_node_each(node, &finding->model->files) {
        const struct event *event = path_node_possible_access(node, access);
        if (!event || node->only_requested || globs_match(set, node->name.path) ||
            (access == ACCESS_READ && is_installed_software(node)))
            continue;

        const struct path_node *link = link_above(set, node);
        if (!link)
            continue;
        conclude(finding, RESULT_UNKNOWN, "%s was %s, and it is also a match by way of the link %s",
                 format_path(finding, node->name.path), path_node_describe_access(node, access),
                 format_path(finding, link->name.path));
        advise(finding, "name the link's target in the claim, or exclude it: !%s",
               format_path(finding, link->name.path));
        cite(finding, event);
        return true;
    }
    return false;
}

/* Returns a file from before the run that was accessed and whose inode is not known, or NULL. It could be a
 * hard link of any file that has unknown links. */
static const struct file_node *find_unidentified(const struct files *files, enum access access)
{
    vec_each(each, &files->all) {
        const struct file_node *file = *each;
        bool accessed = access == ACCESS_READ ? file->read_as != NULL : file->modified;
        if (accessed && file->original_path && !file->inode && !file->directory && !file->merged_into)
            return file;
    }
    return NULL;
}

/* Returns a present or original name of the file that the globs match, or NULL. */
static const struct path_node *matching_name(const globs *set, const struct file_node *file,
                                             enum access access)
{
    const struct path_node *found = NULL;

    if (file->original_path && path_node_matches(set, file->original_path, access))
        found = file->original_path;
    vec_each(name, &file->names)
        if (path_node_matches(set, *name, access))
            found = *name;
    return found;
}

bool unknown_if_hard_linked(struct finding *finding, const globs *set, enum access access)
{
    const struct file_node *unidentified = find_unidentified(&finding->model->files, access);

    if (!unidentified)
        return false;

    vec_each(file, &finding->model->files.all) {
        const struct path_node *name = (*file)->unknown_links ? matching_name(set, *file, access) : NULL;
        if (!name)
            continue;

        conclude(finding, RESULT_UNKNOWN,
                 "%s has other names, and %s was gone before it could be told from them",
                 format_path(finding, name->name.path),
                 format_path(finding, unidentified->original_path->name.path));
        advise(finding, "give ks-run --hash for the directories that hold its hard links");
        return true;
    }
    return false;
}

static bool unknown_if_misidentified(struct finding *finding, const globs *set, enum access access)
{
    path_node_each(node, &finding->model->files) {
        if (!path_node_access(node, access) || !path_node_maybe_misidentified(node) ||
            !path_node_matches(set, node, access))
            continue;
        conclude_misidentified(finding, node);
        return true;
    }
    return false;
}

bool unknown_if_other_name(struct finding *finding, const globs *set, enum access access)
{
    return unknown_if_below_symlink(finding, set, access) || unknown_if_hard_linked(finding, set, access) ||
           unknown_if_misidentified(finding, set, access);
}

static bool may_match_redacted_path(const struct files *files, const struct glob *glob, const char *path)
{
    if (glob->exclude)
        return false;

    /* A literal path that is in the evidence as it stands is not the one that was redacted. */
    const struct path_node *root = files_find(files, glob->root);
    if (!*glob->rest && root && root->ever_existed)
        return false;

    AUTO_FREE char *whole = path_absolute(glob->root, glob->rest);
    return may_match_redacted(whole, path);
}

bool unknown_if_redacted(struct finding *finding, const globs *set, enum access access)
{
    const struct files *files = &finding->model->files;
    if (!finding->model->redacted)
        return false;

    path_node_each(node, files) {
        const struct event *event = access == ACCESS_READ ? node->read : node->change;
        if ((!event && !node->got_read_file) || !strstr(node->name.path, REDACTED_MARK))
            continue;

        vec_each(glob, set) {
            if (may_match_redacted_path(files, glob, node->name.path)) {
                conclude(finding, RESULT_UNKNOWN, "%s might have matched before it was redacted",
                         format_path(finding, node->name.path));
                return true;
            }
        }
    }
    return false;
}
