#include "judge/claims/matches.h"

#include <sys/stat.h>

#include "base/path.h"

const struct event *path_node_access(const struct path_node *place, enum access access)
{
    if (access == ACCESS_CHANGE)
        return place->change;
    if (place->read)
        return place->read;
    if (place->original && place->original->read_as)
        return place->original->read_as->read;
    return place->read_elsewhere;
}

bool path_node_is_doubtful(const struct path_node *place)
{
    return (place->file && place->file->maybe_mistaken) ||
           (place->original && place->original->maybe_mistaken);
}

void conclude_mistaken(struct finding *finding, const struct path_node *place)
{
    conclude(finding, RESULT_UNKNOWN,
             "a name was replaced before it was clear whether it was a hard link of %s",
             spell_path(finding, place->name.path));
    advise(finding, "give ks-run --hash for the directories that hold its hard links");
}

/* Trees such as a Python environment link to the host's programs, and using those is no read of the tree. */
static bool is_installed_software(const struct path_node *place)
{
    return path_below(place->name.path, "/usr") ||
           (place->before && file_kind_of(place->before->file.kind) == FILE_KIND_FILE &&
            place->before->file.mode & S_IXOTH);
}

bool path_node_matches(const globs *set, const struct path_node *place, enum access access)
{
    if (globs_match(set, place->name.path))
        return true;
    if (!place->linked_from.count || !place->before || globs_exclude(set, place->name.path))
        return false;

    const char *kind = place->before->file.kind;
    if ((file_kind_of(kind) != FILE_KIND_FILE && file_kind_of(kind) != FILE_KIND_MISSING) ||
        (access == ACCESS_READ && is_installed_software(place)))
        return false;
    vec_each(link, &place->linked_from)
        if (globs_match(set, (*link)->name.path))
            return true;
    return false;
}

/* A link to a directory above the place, through which the place has a path that matches. */
static const struct path_node *link_above(const globs *set, const struct path_node *place)
{
    for (const struct path_node *above = path_node_parent(place); above; above = path_node_parent(above)) {
        vec_each(link, &above->linked_from) {
            AUTO_FREE char *path = trie_node_moved_path(&place->name, &above->name, &(*link)->name);
            if (globs_match(set, path) && !globs_exclude(set, place->name.path))
                return *link;
        }
    }
    return NULL;
}

/* A process that has changed its directory through a link leaves no trace of the link in its paths. */
static bool doubt_directory_links(struct finding *finding, const globs *set, enum access access)
{
    if (!finding->model->files.any_links)
        return false;

    path_node_each(place, &finding->model->files) {
        const struct event *event = path_node_access(place, access);
        if (!event || place->alias || globs_match(set, place->name.path) ||
            (access == ACCESS_READ && is_installed_software(place)))
            continue;

        const struct path_node *link = link_above(set, place);
        if (!link)
            continue;
        conclude(finding, RESULT_UNKNOWN, "%s was %s, and it is also a match by way of the link %s",
                 spell_path(finding, place->name.path), access == ACCESS_READ ? "read" : "changed",
                 spell_path(finding, link->name.path));
        advise(finding, "name the link's target in the claim, or exclude it: !%s",
               spell_path(finding, link->name.path));
        cite(finding, event);
        return true;
    }
    return false;
}

/* A file from before the run that was accessed, and that could be any file with several names. */
static const struct file_node *find_unidentified(const struct files *files, enum access access)
{
    vec_each(each, &files->all) {
        const struct file_node *file = *each;
        bool accessed = access == ACCESS_READ ? file->read_as != NULL : file->modified;
        if (accessed && file->origin && !file->inode && !file->directory && !file->merged_into)
            return file;
    }
    return NULL;
}

bool doubt_hard_links(struct finding *finding, const globs *set, enum access access)
{
    const struct file_node *unidentified = find_unidentified(&finding->model->files, access);

    if (!unidentified)
        return false;

    vec_each(each, &finding->model->files.all) {
        const struct file_node *file = *each;
        if (!file->hidden_names)
            continue;
        const struct path_node *name =
            file->origin && path_node_matches(set, file->origin, access) ? file->origin : NULL;
        vec_each(other, &file->names)
            if (path_node_matches(set, *other, access))
                name = *other;
        if (!name)
            continue;

        conclude(finding, RESULT_UNKNOWN,
                 "%s has other names, and %s was gone before it could be told from them",
                 spell_path(finding, name->name.path), spell_path(finding, unidentified->origin->name.path));
        advise(finding, "give ks-run --hash for the directories that hold its hard links");
        return true;
    }
    return false;
}

static bool doubt_mistaken(struct finding *finding, const globs *set, enum access access)
{
    path_node_each(place, &finding->model->files) {
        if (!path_node_access(place, access) || !path_node_is_doubtful(place) ||
            !path_node_matches(set, place, access))
            continue;
        conclude_mistaken(finding, place);
        return true;
    }
    return false;
}

bool doubt_other_names(struct finding *finding, const globs *set, enum access access)
{
    return doubt_directory_links(finding, set, access) || doubt_hard_links(finding, set, access) ||
           doubt_mistaken(finding, set, access);
}
