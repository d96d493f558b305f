/*
 * The files that a run has come across, as they were before it.
 *
 * Every call that names a path is held until that path is in the tree, and every change names one. So when a
 * name is first seen in a directory, the run has not changed it yet. What is known of it then is never
 * revised, and a name that was not there stays in the tree as missing.
 *
 * Only the directories from before the run have nodes. What is in another one was made by the run.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "collect/pack/journal.h"
#include "collect/pack/shown_files.h"

/* What goes in the index and nowhere else. In a replay it is what the command is shown. */
struct shown_attributes {
    uint64_t inode, blocks, size;
    int64_t atime, ctime, btime;
    bool has_btime;
    uint32_t uid, gid, links, mode;
};

struct tree_node {
    struct tree_node *parent;
    const char *name;
    struct map children; /* struct tree_node, by name */

    /* Hard links to one file share a node for its contents and for `touched`. It is often the node itself. */
    struct tree_node *file;
    char *first_emitted; /* the first of its paths in the index */

    /* The symbolic links that have led to this node. The screen is asked about it by their names too. */
    struct tree_node *first_alias, *next_alias;
    bool was_followed;

    char *target;
    uint64_t inode, size;
    int64_t mtime;
    enum file_kind kind;
    uint16_t access;
    struct shown_attributes shown;

    enum omission omitted;
    struct digest sha256;
    bool saved, listed, used;
    bool touched;   /* the run may have changed its contents, attributes or entries */
    bool displaced; /* the run may have made this name lead to something else, or to nothing */
};

/* Both are NULL in a recording. */
struct replayed_view {
    const struct shown_files *files;
    const struct shown_clock *clock;
};

struct file_tree {
    const struct pack_setup *setup;
    struct journal *journal;
    struct replayed_view view;
    struct arena arena;
    struct tree_node *root;
    size_t node_count;
    struct map directories; /* struct tree_node, by struct file_identity */
    struct map hard_links;  /* the same, for the files that have several names */
    struct spare_room spare_room;
    bool has_moved_directory;
    bool has_rights; /* see file_tree_take_rights() */
};

struct file_tree *file_tree_new(const struct pack_setup *setup, struct journal *journal,
                                struct replayed_view view);
void file_tree_free(struct file_tree *tree);

/*
 * A tracer that is root looks at files with the rights of the command's user, so that the pack has nothing
 * which that user could not read. The functions here take those rights when they need them, and whoever
 * called them gives them back.
 */
void file_tree_take_rights(struct file_tree *tree);
void file_tree_give_back_rights(struct file_tree *tree);

/* In these, `live` is a path that leads to the file now. */

/* statx(2) without following a last link, unless `live` ends with "/.". It sets errno. */
bool file_tree_stat(struct file_tree *tree, const char *live, struct statx *status);
enum file_kind file_tree_kind_of(const struct statx *status);
/* Finds a name in a directory, or adds it. NULL if it cannot be examined. */
struct tree_node *file_tree_child(struct file_tree *tree, struct tree_node *directory, struct bytes name,
                                  const char *live);
/* The node of a directory, wherever it is now, or NULL if the run has made it. */
struct tree_node *file_tree_find_directory(const struct file_tree *tree, const struct statx *status);
/* Overlayfs can give a directory another inode number whenever it is not in use. This notes the present one.
 */
void file_tree_note_directory(struct file_tree *tree, struct tree_node *directory,
                              const struct statx *status);
/* Adds every name in a directory. */
void file_tree_list(struct file_tree *tree, struct tree_node *directory, const char *live);

/*
 * Saves the contents of a regular file, unless they are no longer the original ones. `omitted` is the reason
 * to leave them out that a link on the way has given, if any. Unless they are `needed`, they are saved only
 * if they are small.
 */
void file_tree_save(struct file_tree *tree, struct tree_node *node, const char *live, enum omission omitted,
                    bool needed);
/* The same for all that is below a directory. */
void file_tree_save_below(struct file_tree *tree, struct tree_node *directory, const char *live);
/* Notes that following `link` has led to `target`. */
void file_tree_note_alias(struct file_tree *tree, struct tree_node *link, struct tree_node *target);
/* Appends the node's path, and then those that it has by way of one link. */
void file_tree_names(const struct tree_node *node, strings *names);
/* Why the screen leaves out one of those names, or OMISSION_NONE. */
enum omission file_tree_screen(const struct file_tree *tree, const struct tree_node *node);
/* Appends the path that a node had before the run. That of the root is empty. */
void file_tree_path(const struct tree_node *node, struct buf *path);
/* Keeps every copy of a file out of the pack from now on. */
void file_tree_ban(struct file_tree *tree, const char *live);
/* Opens a file that should be regular for reading. It sets errno. */
int file_tree_open(struct file_tree *tree, const char *live);
