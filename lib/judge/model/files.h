/* The file model: what a run did to files and to their names. The top of files.c explains it. */
#pragma once

#include "base/glob.h"
#include "base/path_trie.h"
#include "evidence/stream/packed_event.h"

struct path_node;
struct handle_slot;
struct transit;
struct transit_stop;

struct inode_id {
    uint64_t device, inode;
};

/* A file or directory, whatever names it has, like the kernel's inode. A time of 0 means never. */
struct file_node {
    VEC(struct path_node *) names; /* the path nodes that are bound to it now */
    struct path_node *only_name;   /* `names.at` points here until there is a second, to save an allocation */
    struct path_node *original_path; /* the first name that we learned it had before the run, or NULL */

    /* Which file it is. identity.c explains these. */
    uint64_t device, inode;        /* 0 if unknown */
    uint64_t unknown_links;        /* how many of its hard links the evidence does not name */
    struct file_node *merged_into; /* it turned out to be the same file as this one */
    bool inode_exact;              /* `inode` came from the kernel or from a scan, not from a late lstat */
    bool inode_from_kernel;        /* the kernel has given its inode in some event */
    bool link_count_known;         /* `unknown_links` is valid */
    bool maybe_misidentified;      /* it was given a name that may have been another file's */

    /* What kind of file it is. */
    bool directory, not_directory; /* both are false while the kind is unknown */
    bool fully_listed;             /* it is a directory whose entries are all in the model */

    /* What the run did to it. */
    bool created : 1;
    bool exclusive : 1;        /* it was created with O_EXCL or mode 0700, as by mkstemp or mkdtemp */
    bool modified : 1;         /* its contents or attributes changed */
    bool relinked : 1;         /* it gained or lost a name */
    bool sync_failed : 1;      /* the kernel may have dropped the data, yet a later sync succeeds */
    bool opened_readable : 1;  /* a descriptor may have been able to read it, even one that created it */
    bool asleep : 1;           /* its name is out of date; see transit.c */
    uint32_t names_read;       /* this many of the first `names` are already marked as read */
    uint64_t bytes, calls;     /* the totals of the writes to it */
    int64_t written_at;        /* when the last write ended */
    int64_t synced_at;         /* when the latest successful sync of this file began */
    const struct event *write; /* the first write or, without one, the first open or truncate that wrote */
    const struct event *possible_change; /* the latest event by which it may have been written */
    const struct event *first_change; /* the first change while `inode_exact` was false, for a later merge */
    const struct path_node *read_as;  /* the name under which it was last read */
};

enum __attribute__((packed)) existence {
    EXISTENCE_UNKNOWN,
    EXISTENCE_ABSENT,
    EXISTENCE_PRESENT
};

/* What only the paths that links and renames concern have. It is kept apart so that the others stay small. */
struct path_extra {
    VEC(const struct path_node *) symlinks; /* the symbolic links that led here before the run */
    VEC(const struct path_node *) targets;  /* the paths that have this one among their `symlinks` */
    size_t name_index;                      /* where the path is in its file's `names` */

    int64_t moved_at;          /* when `file` came here by a link, or by a rename of it or of a directory */
    int64_t synced_when_moved; /* files_synced_at() for that file at that moment */
    /* What moved from or to here and may be a directory with entries that the model lacks, or NULL. */
    const struct file_node *moved_unlisted;

    /* What a late lstat of this path was used for. identity.c takes it back if the path gets another file. */
    struct file_node *lstat_identified; /* this file got its inode from the lstat */
    struct file_node *lstat_linked;     /* this path was taken to be a hard link of this file */

    struct transit_stop *stop;  /* a directory in transit has, or had, this path */
    const uint64_t *stands_for; /* how many paths like this one have no node, or NULL; see implied.c */
};

/* A path, whatever file is there, like the kernel's dentry. A time of 0 means never. */
struct path_node {
    struct trie_node name;

    /* What is there. */
    struct file_node *file;     /* the file that it is bound to now, or NULL */
    struct file_node *original; /* the file that was there before the run, or NULL */
    /* What the scans before and after the run found there, or NULL. path_node_scanned() reads them. */
    struct packed_event *before, *after;
    enum existence at_start, now;
    bool ever_existed;
    bool maybe_new; /* an open with O_CREAT either created it or found it */

    /* What the run did. */
    bool non_directory_read; /* a file that was read while it had this name was not known to be a directory */
    bool maybe_read_unseen;  /* with `omits_reads`: a descriptor may have read a file while it was here */
    bool got_read_file;      /* with `omits_reads`: a file from before the run came here, already opened for
                                reading */
    bool only_requested;     /* a program asked to change this path, and it resolved to another */
    bool tree_moved;         /* a directory, or what might be one, was renamed from or to here */
    const struct event *change;          /* the first certain change */
    const struct event *possible_change; /* the latest event that may have been a change */
    const struct event *removal;         /* the latest event that took a file away from this path */
    int64_t first_changed_at;
    int64_t edited_at; /* when the last change ended, not counting those of owner, times or xattrs */
    int64_t named_at;  /* when the run made this entry in its directory */

    /* Reads. A failed attempt on a file that exists counts as a read. */
    const struct event *read;             /* the first read by this path */
    const struct event *read_by_any_name; /* the first read of a file that had this name then */
    uint64_t bytes_read;
    uint64_t read_extent; /* the highest offset that a read reached; UINT64_MAX unless a regular file */

    struct path_extra *extra; /* NULL while all of it is zero; path_node_extra() reads it */
};

typedef VEC(const struct path_node *) path_nodes;

static inline void path_nodes_cleanup(path_nodes *nodes)
{
    free(nodes->at);
}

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
    struct arena arena; /* has the nodes, the packed scans and the keys of `by_inode` */
    struct path_trie paths;
    VEC(struct file_node *) all;
    struct map by_inode;              /* struct file_node, by struct inode_id */
    struct handle_slot *handle_cache; /* the file behind each recent open */

    const struct event *observed, *observed_copy; /* the current event, and the copy that nodes hold of it */
    /* What the scans' `entry` and `file` events are packed against: the first of each in its phase. */
    struct event *first_entry[RUN_PHASE_COUNT], *first_file[RUN_PHASE_COUNT];

    struct map resolutions[RUN_PHASE_COUNT]; /* struct resolution, by the path as it was asked for */
    /* The first write to each file on a tmpfs that only the run could see, by the run's own path for it. */
    struct map private_writes;

    int64_t synced_all_at;           /* when the latest sync(2) began */
    struct map synced_filesystems;   /* when the latest syncfs(2) began, by the file system's device */
    struct map filesystem_of_volume; /* the device of a file system, by that of a subvolume or layer of it */

    VEC(struct transit *) transits;
    size_t open_transits;
    bool unsettled;       /* a transit is open, or has yet to choose its stand-ins */
    int64_t eager_credit; /* how many more files may be moved one by one before a transit begins */

    int64_t run_began;
    bool any_tree_moved;    /* some path node has `tree_moved` */
    bool any_symlinks;      /* some path node has `symlinks` */
    bool omits_reads;       /* the evidence is a lean recording, which has opens but no reads */
    bool inodes_from_lstat; /* the evidence is from strace, which cannot see inodes */
};

/* Visits every path node in the order of first mention. It is two loops, so `break` does not end it. */
#define path_node_each(node, files) \
    for (size_t index_ = files_begin_walk(files); index_ < (files)->paths.nodes.entries.count; index_++) \
        for (const struct path_node *node = (files)->paths.nodes.entries.at[index_].value; (node); \
             (node) = NULL)

void files_init(struct files *files);
void files_observe(struct files *files, const struct event *event);
void files_cleanup(struct files *files);

/* Brings every node up to date, and returns the index of the first. */
size_t files_begin_walk(const struct files *files);
/* Call this before matching globs against the nodes. It adds the nodes of those implied paths that the globs
 * can tell from their stand-ins. */
void files_expand_for(const struct files *files, const globs *set);

/* Returns NULL if no event has mentioned the path or anything below it. */
const struct path_node *files_find(const struct files *files, const char *path);
/* Returns `path` with the symbolic links that are known for that phase followed. The caller frees it. */
char *files_resolve(const struct files *files, const char *path, enum run_phase phase);
/* When the latest sync that covers `file` began: one of the file itself, of the file system on `device`, or
 * of everything. `file` may be NULL. */
int64_t files_synced_at(const struct files *files, const struct file_node *file, uint64_t device);

/* Returns the `file` or `entry` event of the scan before or after the run, or NULL if there is none. It is
 * built in `storage`. */
const struct event *path_node_scanned(const struct path_node *node, enum run_phase phase,
                                      struct event *storage);

static inline const struct path_extra *path_node_extra(const struct path_node *node)
{
    static const struct path_extra none;
    return node->extra ?: &none;
}

/* How many paths the node counts for: its own, and those for which it is the stand-in. */
static inline uint64_t path_node_count(const struct path_node *node)
{
    const uint64_t *others = path_node_extra(node)->stands_for;
    return 1 + (others ? *others : 0);
}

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
