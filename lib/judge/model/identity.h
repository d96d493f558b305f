/*
 * Which file an event is about.
 *
 * The name decides, since the kernel gave it at the time. Device and inode add what a name cannot: that two
 * names from before the run are one file, and which file an event means once its name has gone. They come
 * from the kernel (exact), from a scan before the run (exact then), or from an lstat that the recorder made a
 * moment after the call, which may already have found another file at the name.
 *
 * Inode numbers are reused, so a known file is taken to have one more name only if its link count leaves room
 * for one. Where a late lstat may have been wrong, the file is marked, and claims about it are undecided.
 */
#pragma once

#include "judge/model/files.h"

struct identity {
    uint64_t device, inode;
};

enum identity_source {
    SOURCE_LATE_STAT,
    SOURCE_SCAN,
    SOURCE_KERNEL,
};

/* What one event says about a file. Anything may be 0 for unknown. */
struct sighting {
    struct identity id;
    enum identity_source source;
    uint64_t links, handle;
    bool opened;  /* the path has just been looked up, as opposed to being that of an open file */
    bool removed; /* the file has lost this name */
};

struct file_node *file_new(struct files *files);
/* The file that was seen at `place`. One that is new to the model is bound there, as having been there all
 * along. */
struct file_node *file_at(struct files *files, struct path_node *place, struct sighting sighting);
struct file_node *file_existing_at(struct files *files, struct path_node *place);
/* For a file that the run has just made at `place`. */
void file_identify_new(struct files *files, struct file_node *file, struct path_node *place,
                       struct sighting sighting);
/* Call this before `file` takes the name `place` by creation, link or rename. */
void path_node_note_successor(struct files *files, struct path_node *place, const struct file_node *file);
/* The source of the identities in events about open files. */
enum identity_source open_file_source(const struct files *files);
