/* Which file node an event is about. The top of identity.c gives the rules. */
#pragma once

#include "judge/model/files.h"

enum inode_source {
    INODE_FROM_LATE_LSTAT,
    INODE_FROM_SCAN,
    INODE_FROM_KERNEL,
};

/* What one event says about a file. A number that it does not give is 0. */
struct file_observation {
    struct inode_id id;
    enum inode_source source;
    uint64_t links;  /* st_nlink */
    uint64_t handle; /* the recorder's number for the open file */
    bool looked_up;  /* the path has just been looked up, as opposed to being the path of an open file */
    bool removed;    /* the file has lost this name */
};

/* Adds a file node that has no name yet. */
struct file_node *file_new(struct files *files);
/* Returns the file that was seen at `node`, never NULL. A file that is new to the model is bound there,
 * unless it has lost that name. */
struct file_node *file_at(struct files *files, struct path_node *node, struct file_observation seen);
/* The same for an event that shows only that some file is there. */
struct file_node *file_existing_at(struct files *files, struct path_node *node);
/* Records the inode and handle of a file that the run has just created at `node`. */
void file_identify_new(struct files *files, struct file_node *file, struct path_node *node,
                       struct file_observation seen);
/* Takes in the `kind` field of an event about the file, which may be empty. */
void file_note_kind(struct file_node *file, const char *kind);
/* Where the inodes in events about open files come from. */
enum inode_source open_file_inode_source(const struct files *files);
