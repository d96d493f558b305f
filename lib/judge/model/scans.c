/* What the scans before and after the run found, and where paths with symbolic links in them led. */
#include "judge/model/scans.h"

#include "base/path.h"
#include "judge/model/identity.h"
#include "judge/model/path_nodes.h"
#include "judge/model/transit.h"

/* A scan that does not state its phase is from before the run if the run has not begun. */
static enum run_phase phase_of_scan(const struct files *files, const char *stated)
{
    if (*stated)
        return scan_phase_of(stated) == SCAN_PHASE_BEFORE ? RUN_PHASE_BEFORE : RUN_PHASE_AFTER;
    return files->run_began ? RUN_PHASE_AFTER : RUN_PHASE_BEFORE;
}

void files_note_resolution(struct files *files, enum run_phase phase, const char *path, const char *resolved,
                           const char *link_target)
{
    struct resolution *resolution = map_make(&files->resolutions[phase], bytes_of(path), sizeof(*resolution));

    replace_string(&resolution->resolved, xstrdup(resolved));
    replace_string(&resolution->link_target, xstrdup(link_target));
}

/* The longest leading part of `path` whose resolution is known decides. */
char *files_resolve(const struct files *files, const char *path, enum run_phase phase)
{
    for (size_t length = strlen(path); length > 1; length--) {
        const char *rest = path + length;
        if (*rest && *rest != '/')
            continue;

        const struct resolution *resolution =
            map_get(&files->resolutions[phase], (struct bytes){path, length});
        if (resolution)
            return path_absolute(resolution->resolved, *rest ? rest + 1 : rest);
    }
    return xstrdup(path);
}

void files_note_scan_root(struct files *files, const struct event *event)
{
    const struct scan_fields *scan = &event->scan;
    enum run_phase phase = phase_of_scan(files, scan->phase);
    bool is_new = !map_get(&files->resolutions[phase], bytes_of(scan->path));

    files_note_resolution(files, phase, scan->path, *scan->resolved ? scan->resolved : scan->path,
                          scan->target);

    if (is_new && phase == RUN_PHASE_BEFORE && *scan->target && *scan->path == '/' &&
        *scan->resolved == '/') {
        struct path_node *link = path_node_at(files, scan->path);
        struct path_node *target = path_node_at(files, scan->resolved);

        transit_clear_path(files, target);
        vec_push(&path_node_make_extra(target)->symlinks, link);
        vec_push(&path_node_make_extra(link)->targets, target);
        files->any_symlinks = true;
    }
}

/* A hashed file says more than a stat, and of two of the same type, one without a problem says more. */
static int detail_rank(const struct event *scanned)
{
    return 2 * (scanned->type == EVENT_FILE) + !*scanned->file.problem;
}

/* The later result wins, except that a mere stat must not replace a digest or a listing of the same state. */
static void keep_scanned(struct files *files, struct path_node *node, enum run_phase phase,
                         const struct event *event)
{
    struct event storage;
    const struct event *earlier = path_node_scanned(node, phase, &storage);
    if (earlier && earlier->file.ctime == event->file.ctime && detail_rank(event) < detail_rank(earlier))
        return;

    /* The node has the path already. */
    struct event pathless = event_copy(event);
    if (streq(event->file.path, node->name.path))
        pathless.file.path = "";

    struct event **base = event->type == EVENT_FILE ? &files->first_file[phase] : &files->first_entry[phase];
    if (!*base)
        *base = event_clone(&pathless);

    struct packed_event **slot = phase == RUN_PHASE_BEFORE ? &node->before : &node->after;
    *slot = event_pack(&files->arena, &pathless, *base);
}

static void bind_scanned_file(struct files *files, struct path_node *node, const struct file_fields *scanned)
{
    struct file_observation seen = {
        .id = {.device = scanned->device, .inode = scanned->inode},
        .source = INODE_FROM_SCAN,
        .links = scanned->links,
        .looked_up = true,
    };
    struct file_node *file = file_at(files, node, seen);

    file->directory = file_kind_of(scanned->kind) == FILE_KIND_DIRECTORY;
    file->not_directory = !file->directory;
}

void files_note_scanned(struct files *files, const struct event *event)
{
    const struct file_fields *scanned = &event->file;
    if (*scanned->path != '/')
        return;

    struct path_node *node = path_node_at(files, scanned->path);
    enum run_phase phase = phase_of_scan(files, scanned->phase);
    keep_scanned(files, node, phase, event);

    enum file_kind kind = file_kind_of(scanned->kind);
    if (kind == FILE_KIND_UNKNOWN)
        return;
    if (kind == FILE_KIND_MISSING) {
        if (phase == RUN_PHASE_BEFORE)
            path_node_note_absence(node);
        return;
    }

    /* The scan before the run binds a file to the path. The one after it can only add that file's kind. */
    path_node_note_existence(node);
    if (phase == RUN_PHASE_BEFORE) {
        if (node->now == EXISTENCE_UNKNOWN)
            bind_scanned_file(files, node, scanned);
    } else if (node->file && !node->file->directory && kind != FILE_KIND_DIRECTORY) {
        node->file->not_directory = true;
    }
}
