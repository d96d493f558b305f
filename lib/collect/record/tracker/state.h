/* The tracker's state, and the tables that all of its files share. Private to this folder. */
#pragma once

#include "base/map.h"
#include "base/units.h"
#include "collect/record/tracker/symlinks.h"
#include "collect/record/tracker/tracker.h"
#include "collect/symbols/remote.h"
#include "sys/served_files.h"

/* The kernel stamps a file with the time of the last timer interrupt, which is this old at most (HZ=100). */
#define TIMESTAMP_GRANULARITY (10 * MILLISECOND)

/* What a process that controls one outside the recording may have done through it. */
#define HIJACK_ASPECTS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK)

/* The program that a process runs, as far as naming the frames of a crash needs it. */
struct process_image {
    regions code; /* the executable mappings that it has made itself */
    struct binary *program;
    uint64_t code_start, loader_base; /* as in struct exec */
};

/* What belongs to one address space, and so starts again at each exec. */
struct process_memory {
    bool shared;           /* with the parent, as after vfork */
    uint64_t peak, copied; /* as given to tracker_peak() */
    uint64_t cpu_time;     /* when the resident size was last sampled */
    struct process_image image;
    uint64_t fault_address;      /* of the last signal that had one */
    struct remote copied_blocks; /* from tracker_copy_memory() */
    struct event *crash;         /* made when a signal is delivered, and reported if it proves fatal */
};

/* The line that a process is writing to one descriptor. */
struct unfinished_line {
    struct buf text;
    bool skipped; /* it is too long, or its start is not known */
};

/* What a process has printed. It lasts across an exec, as the descriptors do. */
struct process_prints {
    struct unfinished_line lines[PRINT_FDS];
    uint32_t reported; /* the number of its lines that have become events */
    bool missed;       /* that has been reported */
};

struct tracked_process {
    struct process_prints prints;
    struct process_memory memory;
    char *cwd; /* NULL if it is not known */
};

/* An open file description, from its open to its last close. */
struct handle {
    uint64_t number; /* the "handle" of events */
    uint64_t inode;
    char *requested;   /* the path by which it was opened for writing, if that is not the kernel's */
    bool peer_checked; /* its connect was seen, and said whose socket is at the other end */
};

/* A shared mapping of a file that is read-only now, but that mprotect could make writable. */
struct latent_mapping {
    uint64_t start, end;
    struct event *event; /* the map event to report if it does */
};

/* The buffers behind one struct resolved_path. */
struct path_buffers {
    struct buf resolved, requested; /* in the process's own mount namespace */
    struct translation our_resolved, our_requested;
};

/* A lookup event that may still be in the timeline, where its repeats can be counted. */
struct recent_lookup {
    struct event *event;
    int64_t time;
};

#define RECENT_LOOKUPS 256

struct tracker {
    struct timeline *timeline;
    struct record_stage *stage; /* may be NULL */
    int64_t began;
    bool offline, translates_mounts;
    struct buf scratch; /* holds one string of the event that is being made */

    /* state.c */
    struct map processes;     /* a struct tracked_process for each live one, by pid */
    uint8_t *pids_seen;       /* a bit for each pid that has ever been in `processes` */
    struct map handles;       /* a struct handle for each open file, by its key */
    uint64_t handle_count;    /* the last number that was given to one */
    struct map blind_reasons; /* a struct blind_reason for each that has been reported */

    /* tracker.c */
    struct map counts; /* a struct syscall_fields for each system call, by name */

    /* processes.c and printed.c */
    const strings *variables;          /* may be NULL */
    struct line_matcher *line_matcher; /* NULL unless lines are wanted */

    /* paths.c */
    struct symlink_cache *symlinks;
    struct mount_views *views;
    struct path_buffers path_buffers[2]; /* by operand */
    bool reported_stale_symlink;

    /* lookups.c and inputs.c */
    struct recent_lookup recent_lookups[RECENT_LOOKUPS]; /* by the hash of the path */
    struct map inputs; /* the set of the paths that need no further input event */
    size_t distant_inputs;
    char *first_directory; /* where the first program was started; or NULL */
    struct map programs;   /* the set of the programs whose loader has been looked for */
    struct served_files served;

    /* volumes.c */
    struct {
        struct map filesystems; /* by device */
        struct map open_files;  /* the identity that was found for each, by its key */
        struct map copied_up;   /* the set of the kernel's identities that a copy-up has outdated */
        struct map announced;   /* the set of devices that need no further volume event */
    } volumes;

    /* transfers.c and async.c */
    struct map io_batches;   /* each thread's, by tid */
    struct map aio_requests; /* the event of each, until its result is fetched */

    /* daemons.c */
    struct map daemons;        /* the set of those that have been reported */
    struct map unix_listeners; /* the set of unix addresses that recorded processes have bound */
    struct map fifos;          /* by path */

    /* crashes.c, core_files.c and memory.c */
    struct binaries binaries;
    struct map core_files; /* the mtime of each that has been reported, by path */
    VEC(struct latent_mapping) latent_mappings;

    /* sampler.c */
    struct {
        int64_t next_rss, next_pss; /* when each may be read again */
        bool pss_stale;             /* a process has run since it was */
    } sampler;
};

/* As tracker_emit(). Returns the timeline's copy, which may be changed while timeline_holds() says so, or
 * NULL if the stage put another event in its place. */
struct event *emit_and_hold(struct tracker *tracker, const struct event *event);
/* Tells the stage, if there is one, the local address of a socket. */
void note_local_address(struct tracker *tracker, const struct call *call, const struct endpoint *endpoint);

/* Finds a process, or adds it. */
struct tracked_process *get_process(struct tracker *tracker, uint32_t pid);
/* Whether the pid is or ever was of a recorded process. */
bool was_recorded(const struct tracker *tracker, uint32_t pid);
void process_memory_reset(struct process_memory *memory);
void tracked_process_free(void *process);

/* Returns NULL if `file` is no open file. `just_opened` gives it a new number. */
struct handle *get_handle(struct tracker *tracker, const struct file_object *file, bool just_opened);
/* The number of get_handle(), or 0. */
uint64_t handle_number(struct tracker *tracker, const struct file_object *file, bool just_opened);
/* The path by which the file was opened for writing, or "" if that is the kernel's path for it. */
const char *handle_requested_path(struct tracker *tracker, const struct file_object *file);
void handle_free(void *handle);
