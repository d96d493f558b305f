/*
 * What a run did to files, built from its events: names in a tree, and the files that they lead to.
 *
 * A place is a path, and is bound to the file that it leads to at the moment. A change to a file marks every
 * place that is bound to it, and the place by which the program asked for it. A rename marks both trees, as
 * far as their contents are known. What the model cannot know is kept as well: names that a link count shows
 * to be missing, and directories that moved with unknown contents.
 */
#pragma once

#include "base/glob.h"
#include "base/path_trie.h"
#include "evidence/stream/event.h"

struct path_node;
struct handle_slot;

/* A file or directory, whatever names it has. Times are 0 for never. */
struct file_node {
    VEC(struct path_node *) names;
    struct path_node *origin; /* the name that it had before the run, if it was there */
    uint64_t device, inode;
    bool identified; /* those are exact; see identity.h */
    bool seen_by_kernel;
    bool maybe_mistaken; /* it was given a name that may have been another file's */
    bool links_known;
    uint64_t hidden_names; /* how many of its hard links the evidence does not name */
    struct file_node *merged_into;
    bool listed;      /* all that is in this directory is in the model */
    bool sync_failed; /* the kernel may then have dropped the data, and a later sync still succeeds */
    bool created, directory, not_directory;
    bool exclusive; /* made the way that mkstemp and mkdtemp make things */
    bool modified, relinked;
    uint64_t bytes, calls;
    int64_t written_at;
    int64_t synced_at;              /* when the latest sync that has finished began */
    struct event *first_change;     /* kept only until it is identified */
    struct event *write, *possible; /* the first write, and an event by which it may have been written */
    const struct path_node *read_as;
};

enum existence {
    EXISTENCE_UNKNOWN,
    EXISTENCE_ABSENT,
    EXISTENCE_PRESENT
};

/* A path, whatever file is there. */
struct path_node {
    struct trie_node name;
    struct file_node *file, *original;
    enum existence at_start, now;
    bool ever_existed;
    bool maybe_new;  /* an open made it unless it was there, which is not known */
    bool file_read;  /* something other than a directory was read while it had this name */
    bool alias;      /* changes came by this name, but it is not the kernel's */
    bool tree_moved; /* a directory, or what might be one, was renamed from or to here */
    const struct file_node *moved_unlisted; /* such a one whose contents are not known */
    struct file_node *stat_taken_for,
        *stat_joined;                          /* the file that an lstat here identified, or gave this name */
    VEC(const struct path_node *) linked_from; /* the symbolic links that led here before the run */
    int64_t changed_at, first_changed_at;
    int64_t named_at;          /* when the entry in its directory was made */
    int64_t moved_at;          /* when its file came here, by link or by a rename of it or of a directory */
    int64_t synced_when_moved; /* that file's last sync at that moment */
    const struct event *read_elsewhere; /* a read of its file under another name, while it had this one */
    int64_t edited_at;                  /* as changed_at, but not for owners and times */
    uint64_t bytes_read, read_extent;   /* how many, and how far into the file */
    struct event *change, *possible, *removal, *read; /* evidence to cite */
    struct event *before, *after;                     /* what ks-hash found */
};

/* A path that led elsewhere through symbolic links. */
struct alias {
    char *resolved;
    char *link_target; /* if the path is itself a link */
};

enum phase {
    PHASE_BEFORE,
    PHASE_DURING,
    PHASE_AFTER,
    PHASE_COUNT
};

struct files {
    struct path_trie places;
    struct map by_inode;
    VEC(struct file_node *) all;
    struct map aliases[PHASE_COUNT];
    struct map
        private_writes; /* the first event for each file that only the run could see, by its path there */
    struct map synced_devices; /* syncfs: when, by device */
    int64_t synced_all_at, began;
    struct map filesystems; /* the device of the whole, by that of a volume */
    struct handle_slot *handles;
    bool any_tree_moved, any_links;
    bool traced; /* the backend is strace, which sees no inodes */
};

#define path_node_each(place, files) \
    for (size_t index_ = 0; index_ < (files)->places.nodes.entries.count; index_++) \
        for (const struct path_node *place = (files)->places.nodes.entries.at[index_].value; (place); \
             (place) = NULL)

void files_init(struct files *files);
void files_observe(struct files *files, const struct event *event);
void files_cleanup(struct files *files);

const struct path_node *files_find(const struct files *files, const char *path);
/* `path` with the links that are known for that phase followed. The caller frees it. */
char *files_resolve(const struct files *files, const char *path, enum phase phase);
/* When the file was last known to be on disk. */
int64_t files_synced_at(const struct files *files, const struct file_node *file, uint64_t device);
/* Whether the name's change outlasted the run. EXISTENCE_UNKNOWN if it is gone and may have been there
 * before. */
enum existence path_node_change_lasts(const struct path_node *place);

/* Whether a directory was renamed from or to this place, or one above it. */
bool path_node_in_moved_tree(const struct path_node *place);

static inline const struct path_node *path_node_parent(const struct path_node *place)
{
    return (const struct path_node *)place->name.parent;
}
