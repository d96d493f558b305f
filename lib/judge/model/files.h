/* The file model: what a run did to files and to their names. The top of files.c explains it. */
#pragma once

#include "base/glob.h"
#include "base/path_trie.h"
#include "evidence/stream/event.h"

struct path_node;
struct handle_slot;

/* A file or directory, whatever names it has, like the kernel's inode. A time of 0 means never. */
struct file_node {
    VEC(struct path_node *) names;   /* the path nodes that are bound to it now */
    struct path_node *original_path; /* the first name that we learned it had before the run, or NULL */

    /* Which file it is. identity.c explains these. */
    uint64_t device, inode;        /* 0 if unknown */
    bool inode_exact;              /* `inode` came from the kernel or from a scan, not from a late lstat */
    bool inode_from_kernel;        /* the kernel has given its inode in some event */
    bool link_count_known;         /* `unknown_links` is valid */
    uint64_t unknown_links;        /* how many of its hard links the evidence does not name */
    bool maybe_misidentified;      /* it was given a name that may have been another file's */
    struct file_node *merged_into; /* it turned out to be the same file as this one */

    /* What kind of file it is. */
    bool directory, not_directory; /* both are false while the kind is unknown */
    bool fully_listed;             /* it is a directory whose entries are all in the model */

    /* What the run did to it. */
    bool created;
    bool exclusive;        /* it was created with O_EXCL or mode 0700, as by mkstemp or mkdtemp */
    bool modified;         /* its contents or attributes changed */
    bool relinked;         /* it gained or lost a name */
    uint64_t bytes, calls; /* the totals of the writes to it */
    int64_t written_at;    /* when the last write ended */
    int64_t synced_at;     /* when the latest successful sync of this file began */
    bool sync_failed;      /* the kernel may have dropped the data, yet a later sync succeeds */
    struct event *write;   /* the first write or, without one, the first open or truncate that wrote */
    struct event *possible_change;   /* the latest event by which it may have been written */
    struct event *first_change;      /* the first change while `inode_exact` was false, for a later merge */
    const struct path_node *read_as; /* the name under which it was last read */
};

enum existence {
    EXISTENCE_UNKNOWN,
    EXISTENCE_ABSENT,
    EXISTENCE_PRESENT
};

/* A path, whatever file is there, like the kernel's dentry. A time of 0 means never. */
struct path_node {
    struct trie_node name;

    /* What is there. */
    struct file_node *file;     /* the file that it is bound to now, or NULL */
    struct file_node *original; /* the file that was there before the run, or NULL */
    enum existence at_start, now;
    bool ever_existed;
    bool maybe_new;                         /* an open with O_CREAT either created it or found it */
    struct event *before, *after;           /* what the scans before and after the run found there */
    VEC(const struct path_node *) symlinks; /* the symbolic links that led here before the run */

    /* Changes. */
    struct event *change;          /* the first certain change */
    struct event *possible_change; /* the latest event that may have been a change */
    struct event *removal;         /* the latest event that took a file away from this path */
    bool only_requested;           /* a program asked to change this path, and it resolved to another */
    int64_t first_changed_at;
    int64_t edited_at; /* when the last change ended, not counting those of owner, times or xattrs */

    /* Renames and links. */
    int64_t named_at;          /* when the run made this entry in its directory */
    int64_t moved_at;          /* when `file` came here by a link, or by a rename of it or of a directory */
    int64_t synced_when_moved; /* files_synced_at() for that file at that moment */
    bool tree_moved;           /* a directory, or what might be one, was renamed from or to here */
    /* What moved from or to here and may be a directory with entries that the model lacks, or NULL. */
    const struct file_node *moved_unlisted;

    /* Reads. A failed attempt on a file that exists counts as a read. */
    struct event *read;                   /* the first read by this path */
    const struct event *read_by_any_name; /* the first read of a file that had this name then */
    bool non_directory_read;              /* one of those files was not known to be a directory */
    uint64_t bytes_read;
    uint64_t read_extent; /* the highest offset that a read reached; UINT64_MAX unless a regular file */

    /* What a late lstat of this path was used for. identity.c takes it back if the path gets another file. */
    struct file_node *lstat_identified; /* this file got its inode from the lstat */
    struct file_node *lstat_linked;     /* this path was taken to be a hard link of this file */
};

/* Where a path led, once its symbolic links were followed. */
struct resolution {
    char *resolved;
    char *link_target; /* what the path holds if it is itself a symbolic link, or "" */
};

enum run_phase {
    RUN_PHASE_BEFORE,
    RUN_PHASE_DURING,
    RUN_PHASE_AFTER,
    RUN_PHASE_COUNT
};

struct files {
    struct path_trie paths;           /* owns the path nodes */
    VEC(struct file_node *) all;      /* owns the file nodes */
    struct map by_inode;              /* struct file_node, by struct inode_id */
    struct handle_slot *handle_cache; /* the file behind each recent open */

    struct map resolutions[RUN_PHASE_COUNT]; /* struct resolution, by the path as it was asked for */
    /* The first write to each file on a tmpfs that only the run could see, by the run's own path for it. */
    struct map private_writes;

    int64_t synced_all_at;           /* when the latest sync(2) began */
    struct map synced_filesystems;   /* when the latest syncfs(2) began, by the file system's device */
    struct map filesystem_of_volume; /* the device of a file system, by that of a subvolume or layer of it */

    int64_t run_began;
    bool any_tree_moved;    /* some path node has `tree_moved` */
    bool any_symlinks;      /* some path node has `symlinks` */
    bool inodes_from_lstat; /* the evidence is from strace, which cannot see inodes */
};

/* Visits every path node in the order of first mention. It is two loops, so `break` does not end it. */
#define path_node_each(node, files) \
    for (size_t index_ = 0; index_ < (files)->paths.nodes.entries.count; index_++) \
        for (const struct path_node *node = (files)->paths.nodes.entries.at[index_].value; (node); \
             (node) = NULL)

void files_init(struct files *files);
void files_observe(struct files *files, const struct event *event);
void files_cleanup(struct files *files);

/* Returns NULL if no event has mentioned the path or anything below it. */
const struct path_node *files_find(const struct files *files, const char *path);
/* Returns `path` with the symbolic links that are known for that phase followed. The caller frees it. */
char *files_resolve(const struct files *files, const char *path, enum run_phase phase);
/* When the latest sync that covers `file` began: one of the file itself, of the file system on `device`, or
 * of everything. `file` may be NULL. */
int64_t files_synced_at(const struct files *files, const struct file_node *file, uint64_t device);

/* Whether a changed path differs at the end of the run from how it began. */
enum net_change {
    NET_CHANGE_NONE,
    NET_CHANGE_CERTAIN,
    NET_CHANGE_POSSIBLE, /* it is gone, and may have been there before the run */
};

enum net_change path_node_net_change(const struct path_node *node);
/* Whether a directory was renamed from or to this path, or one above it. */
bool path_node_in_moved_tree(const struct path_node *node);

static inline const struct path_node *path_node_parent(const struct path_node *node)
{
    return (const struct path_node *)node->name.parent;
}
