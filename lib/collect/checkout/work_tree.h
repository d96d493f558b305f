/* Lists a project's files with their contents' ids, and answers questions about its git repository. */
#pragma once

#include <git2.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/map.h"

struct tree_file {
    struct stat status;
    git_oid id; /* as git hash-object gives it */
    /* Its contents, if the listing was asked to keep them and git's own objects do not have them. */
    struct buf contents;
    bool has_contents;
};

struct work_tree {
    char *top;
    git_repository *repository; /* NULL if the project is a plain directory */
    globs left_out;             /* files that are not listed unless git tracks them */
    VEC(git_oid) first_tips;    /* what every ref pointed to when the tree was opened */
    int64_t opened_at;
};

struct listing_options {
    /* An earlier listing or NULL. Its files stay listed even if git ignores them by now, and those that
     * stat(2) shows unchanged are not read again. */
    const struct map *earlier;
    bool (*keeps_contents)(const char *path); /* may be NULL */
};

/* `home` is that of the user whose git settings apply. */
int work_tree_open(const char *directory, const char *home, struct work_tree *tree);
/* Fills `files` with a struct tree_file for each path, relative to the top. */
int work_tree_list(const struct work_tree *tree, const struct listing_options *options, struct map *files);
void tree_files_cleanup(struct map *files);
/* Appends what a listed file held when it was listed. Returns false if that is no longer to be had. */
bool work_tree_earlier_contents(const struct work_tree *tree, const struct tree_file *file, struct buf *out);
/* Appends what a file holds now or, for a symbolic link, its target. */
bool work_tree_read(const struct work_tree *tree, const char *path, struct buf *out);

/* The path at which git would keep the file's contents as a loose object, or NULL without a repository. */
char *work_tree_object_path(const struct work_tree *tree, const struct tree_file *file);
/* The tree of the commit that is checked out, or NULL. `name` gets that commit's abbreviated id. */
git_tree *work_tree_head(const struct work_tree *tree, struct buf *name);
/* How many commits on HEAD and on the local branches have been made since the tree was opened. */
uint64_t work_tree_new_commits(const struct work_tree *tree);
void work_tree_cleanup(struct work_tree *tree);
