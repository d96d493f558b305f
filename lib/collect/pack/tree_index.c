/* The results are found from the tree too: they are at the names that were touched, or below them. */
#include "collect/pack/tree_index.h"

#include <dirent.h>

#include "base/file.h"

/* The most results in the directories that the run has made. */
#define NEW_FILE_LIMIT (PACK_PATH_COUNT_LIMIT / 10)

struct result_scan {
    struct file_tree *tree;
    struct buf path;
    struct spare_room room;
    size_t new_files;
    bool only_bans; /* a first pass, since a copy of a credential may come before the credential */
};

static const char *omission_word(enum omission omitted)
{
    return omitted ? omission_name(omitted) : NULL;
}

/* Even the size of a secret says something about it. */
static bool shows_size(enum file_kind kind, enum omission omitted)
{
    return (kind == FILE_KIND_FILE || kind == FILE_KIND_DIRECTORY) && omitted != OMISSION_CREDENTIAL &&
           omitted != OMISSION_SECRET;
}

static void emit_originals(struct file_tree *tree, struct tree_node *node, struct buf *path)
{
    struct tree_node *file = node->file;
    struct event event = {
        .type = EVENT_PACK_FILE,
        .pack_file = {.path = path->size ? buf_text(path) : "/",
                      .kind = file_kind_name(node->kind),
                      .mode = file->shown.mode,
                      .access = file->access,
                      .size = shows_size(node->kind, file->omitted) ? file->shown.size : 0,
                      .mtime = file->mtime,
                      .target = node->target,
                      .omitted = omission_word(file->omitted),
                      .same_as = file->first_emitted,
                      .listed = node->listed,
                      .used = file->used,
                      .uid = file->shown.uid,
                      .gid = file->shown.gid,
                      .inode = file->shown.inode,
                      .atime = file->shown.atime,
                      .ctime = file->shown.ctime,
                      .btime = file->shown.btime,
                      .has_btime = file->shown.has_btime,
                      .links = file->shown.links,
                      .blocks = file->shown.blocks},
    };
    if (file->saved)
        event.pack_file.sha256 = digest_bytes(&file->sha256);
    journal_emit(tree->journal, &event);
    if (node->kind == FILE_KIND_FILE && !file->first_emitted)
        file->first_emitted = xstrdup(buf_text(path));

    size_t size = path->size;
    map_each(entry, &node->children) {
        buf_printf(path, "/%s", entry->key);
        emit_originals(tree, entry->value, path);
        path->size = size;
    }
}

static struct stored_contents store_result(struct result_scan *scan, const struct tree_node *node)
{
    const struct pack_screen *screen = scan->tree->setup->screen;
    const char *path = buf_text(&scan->path);
    enum omission omitted = screen ? screen->by_path(screen, path) : OMISSION_NONE;

    /* The screen may have known the file only by a link to it. */
    if (!omitted && node && node->file->omitted != OMISSION_LARGE)
        omitted = node->file->omitted;
    if (!omitted && node)
        omitted = file_tree_screen(scan->tree, node);
    if (omitted)
        return (struct stored_contents){.omitted = omitted};

    AUTO_CLOSE int fd = file_tree_open(scan->tree, path);
    if (fd < 0)
        return (struct stored_contents){.omitted = OMISSION_UNREADABLE};

    AUTO(strings) strings names = {0};
    if (node)
        file_tree_names(node, &names);
    else
        strings_add(&names, path);
    return journal_store(scan->tree->journal, fd, &names, &scan->room);
}

static void ban_if_credential(struct result_scan *scan)
{
    const struct pack_screen *screen = scan->tree->setup->screen;

    if (screen->by_path(screen, buf_text(&scan->path)) == OMISSION_CREDENTIAL)
        file_tree_ban(scan->tree, buf_text(&scan->path));
}

/* `node` is NULL for a path that has none, and `status` for one that is missing now. */
static void emit_result(struct result_scan *scan, const struct tree_node *node, const struct statx *status)
{
    enum file_kind kind = status ? file_tree_kind_of(status) : FILE_KIND_MISSING;
    AUTO_FREE char *target = kind == FILE_KIND_LINK ? file_link_target(buf_text(&scan->path)) : NULL;
    struct stored_contents stored = {0};
    struct event event = {.type = EVENT_PACK_RESULT};
    struct pack_file_fields *fields = &event.pack_result;

    if (scan->only_bans && kind == FILE_KIND_FILE)
        ban_if_credential(scan);
    if (scan->only_bans || (kind == FILE_KIND_LINK && (!target || !*target)))
        return;
    if (kind == FILE_KIND_FILE)
        stored = store_result(scan, node);
    if (kind == FILE_KIND_FILE && !stored.omitted)
        fields->sha256 = digest_bytes(&stored.sha256);
    if (status && kind == FILE_KIND_FILE && shows_size(kind, stored.omitted))
        fields->size = stored.omitted ? status->stx_size : stored.size;

    fields->path = buf_text(&scan->path);
    fields->kind = file_kind_name(kind);
    fields->mode = status ? status->stx_mode & ALLPERMS : 0;
    fields->target = target;
    fields->omitted = omission_word(stored.omitted);
    journal_emit(scan->tree->journal, &event);
}

/* Emits what is in a directory that the run has made or moved. `known` may have nodes for some of the names.
 */
static void emit_new_files(struct result_scan *scan, const struct tree_node *known)
{
    DIR *listing = opendir(buf_text(&scan->path));
    size_t size = scan->path.size;

    for (const struct dirent *entry;
         listing && scan->new_files < NEW_FILE_LIMIT && (entry = readdir(listing));) {
        struct statx status;

        if (streq(entry->d_name, ".") || streq(entry->d_name, "..") ||
            (known && map_get(&known->children, bytes_of(entry->d_name))))
            continue;
        buf_printf(&scan->path, "/%s", entry->d_name);
        if (file_tree_stat(scan->tree, buf_text(&scan->path), &status)) {
            scan->new_files++;
            emit_result(scan, NULL, &status);
            if (S_ISDIR(status.stx_mode))
                emit_new_files(scan, NULL);
        }
        scan->path.size = size;
    }
    if (listing)
        closedir(listing);
}

/* What has become of the directory that a node is in. */
enum parent_state {
    PARENT_IN_PLACE,
    PARENT_REPLACED, /* by another directory, or perhaps by none */
    PARENT_GONE,
};

static void emit_results(struct result_scan *scan, const struct tree_node *node, enum parent_state parent)
{
    bool displaced = node->displaced || parent != PARENT_IN_PLACE;
    enum parent_state state = PARENT_IN_PLACE;

    if (displaced || (node->kind == FILE_KIND_FILE && node->file->touched)) {
        struct statx status;
        bool exists = parent != PARENT_GONE && file_tree_stat(scan->tree, buf_text(&scan->path), &status);

        if (exists || node->kind != FILE_KIND_MISSING)
            emit_result(scan, node, exists ? &status : NULL);
        state = exists && S_ISDIR(status.stx_mode) ? PARENT_REPLACED : PARENT_GONE;
        if (state == PARENT_REPLACED)
            emit_new_files(scan, node);
    }

    size_t size = scan->path.size;
    map_each(entry, &node->children) {
        buf_printf(&scan->path, "/%s", entry->key);
        emit_results(scan, entry->value, state);
        scan->path.size = size;
    }
}

void file_tree_write_index(struct file_tree *tree)
{
    struct result_scan scan = {.tree = tree, .room = SPARE_ROOM};

    emit_originals(tree, tree->root, &scan.path);
    if (tree->setup->keeps_contents && tree->setup->screen) {
        struct result_scan first = {.tree = tree, .only_bans = true};

        emit_results(&first, tree->root, PARENT_IN_PLACE);
        buf_cleanup(&first.path);
    }
    if (tree->setup->keeps_contents)
        emit_results(&scan, tree->root, PARENT_IN_PLACE);
    file_tree_give_back_rights(tree);
    buf_cleanup(&scan.path);
}
