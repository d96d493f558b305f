/* Turns calls into events, keeping what it takes to connect them: open files, runs of transfers, processes.
 */
#pragma once

#include "base/map.h"
#include "collect/record/tracker/mount_views.h"
#include "collect/record/tracker/symlinks.h"
#include "collect/record/tracker/syscalls.h"
#include "collect/record/tracker/volumes.h"
#include "collect/session/timeline.h"
#include "collect/symbols/unwind.h"
#include "sys/processes.h"

/* A shared mapping of a file that mprotect could make writable. */
struct latent_mapping {
    uint64_t start, end;
    struct event *event;
};

struct tracker {
    struct timeline *timeline;
    struct resolver *resolver;
    struct views *views;
    struct volumes volumes;
    struct map daemons;            /* those that have been reported */
    struct map fifos;              /* by path */
    struct map core_files;         /* the mtime of each that has been reported, by path */
    struct map handles;            /* by an object's key */
    struct map threads;            /* their runs, by tid */
    struct map processes;          /* the live ones, by pid */
    struct map listeners;          /* the unix addresses bound inside the tree */
    struct map requests;           /* of Linux AIO, until their results are fetched */
    struct map counts;             /* of calls, by name */
    uint8_t *ever;                 /* a bit for each pid that has been in the tree */
    struct map denials, reachable; /* of a jail: those that have been said, and the addresses that it has */
    bool any_exec, any_jail;
    bool misled; /* the resolver has been, and that has been said */
    struct binaries binaries;
    struct map reported; /* the reasons of blind spots, so that each is said once */
    VEC(struct latent_mapping) latent;
    uint64_t handle_count;
    int64_t began, next_sample, next_shares;
    bool offline; /* the calls are from another time, so today's files say nothing about them but their links
                   */
    bool shares_stale, sees_uring, sees_mounts;
    struct buf paths[2], requested[2], scratch;
    struct translation translations[2], translated_requests[2];
};

enum custody {
    CUSTODY_NONE,
    CUSTODY_JAILER, /* ks-jail itself */
    CUSTODY_TRUSTED_JAILER,
    CUSTODY_JAILED
};

struct process {
    enum custody custody;
    uint64_t peak, copied;
    uint64_t last_run; /* its time on a CPU, when it was last sampled */
    bool borrowing;
    struct image {
        regions code; /* what it has mapped itself */
        struct binary *program;
        uint64_t code_start, loader_base; /* where the kernel mapped the program and its loader */
    } image;
    uint64_t fault_address;
    char *directory;     /* its working directory; NULL if that is not known */
    struct event *crash; /* made when the signal is delivered, reported if it proves fatal */
};

/* An open file, from its open to its last close. */
struct handle {
    uint64_t number, inode;
    char *requested;   /* the path by which it was opened for writing, if that is not the kernel's */
    bool peer_checked; /* its connect was seen, and said whose socket is at the other end */
};

struct tracker *tracker_new(struct timeline *timeline);
void tracker_emit(struct tracker *tracker, struct event *event);
/* Reports a blind spot, a few times at most for each reason. */
void tracker_blind(struct tracker *tracker, const struct call *call, unsigned affects, const char *remedy,
                   const char *format, ...) PRINTF(5, 6);
/* The open file's number; `fresh` says that it has just been opened. */
uint64_t tracker_handle(struct tracker *tracker, const struct object *object, bool fresh);
/* The same with all that is kept about it, or NULL if the object is no open file. */
struct handle *tracker_open_file(struct tracker *tracker, const struct object *object, bool fresh);
/* The path by which the file was opened for writing, or "" if that is its own. */
const char *tracker_requested(struct tracker *tracker, const struct object *object);
void tracker_count(struct tracker *tracker, const char *name, uint64_t calls, uint64_t errors);
/* Reports what is still under way, and the counts of calls. */
void tracker_finish(struct tracker *tracker, int64_t time);
void tracker_members(const struct tracker *tracker, pids *members);
void tracker_free(struct tracker *tracker);

/* files.c */
void report_open(struct tracker *tracker, const struct call *call);
/* The file of a successful open that the backend could not ask the kernel about. `path` may be NULL. Its
 * strings last until the next call. */
struct object suppose_opened(struct tracker *tracker, const struct call *call, unsigned flags,
                             const char *path);
unsigned open_flags(const struct call *call);
void report_uring_open(struct tracker *tracker, const struct call *call);
void report_inherited(struct tracker *tracker, const struct call *call);
void report_close(struct tracker *tracker, const struct call *call);
void report_close_range(struct tracker *tracker, const struct call *call);
void report_descriptor(struct tracker *tracker, const struct call *call);
void report_change(struct tracker *tracker, const struct call *call);
void report_move(struct tracker *tracker, const struct call *call);

/* locate.c: where an operand leads. The strings last until that operand of the next call is located. */
struct location {
    const char *path, *requested, *kind;
    uint64_t device, inode;
    bool removed;
    const char *entry, *lower; /* as in struct translation */
    uint64_t links;
};

enum {
    LOCATE_FOLLOW = 1,          /* a link in the last component is followed */
    LOCATE_IDENTIFY = 2,        /* find its kind and inode too */
    LOCATE_RELIED_ON = 4,       /* not knowing it is a blind spot */
    LOCATE_UNRESOLVED = 8,      /* only make it absolute */
    LOCATE_LAST_RELIED_ON = 16, /* so is not knowing whether the last component was a link */
    LOCATE_FAILED = 32,         /* set by locate() itself: look with the rights of the invoking user */
};

struct location locate(struct tracker *tracker, const struct call *call, int index, unsigned how);
struct location locate_object(const struct object *object);
void locate_identify(const struct tracker *tracker, struct location *location);
/* Whatever reads or renames a file of an overlay may be given the one of a lower layer. `lower` may be NULL.
 */
void report_lower_read(struct tracker *tracker, const struct call *call, const char *lower);
void report_mount(struct tracker *tracker, const struct call *call);
/* Reports a blind spot if the resolver found that it had been misled. */
void locate_check(struct tracker *tracker, const struct call *call, bool sound);

/* transfers.c. The file is the call's first operand; a run's slot says whether it is read or written. */
void report_run_start(struct tracker *tracker, const struct call *call, const struct run_totals *totals);
void report_run_more(struct tracker *tracker, const struct call *call, const struct run_totals *totals);
/* The event of one transfer. `totals->slot` says whether it is a read or a write. */
struct event transfer_event(struct tracker *tracker, const struct call *call,
                            const struct run_totals *totals);
void report_clone(struct tracker *tracker, const struct call *call);
void forget_thread(struct tracker *tracker, uint32_t tid);
void free_thread(void *thread);

/* ioctls.c: for one that succeeded on a file, a directory or a disk. */
void report_ioctl(struct tracker *tracker, const struct call *call);
/* For one on any file that is neither a clone nor sets attributes, with the request as strace spells it. */
void report_named_ioctl(struct tracker *tracker, const struct call *call, const struct object *file,
                        const char *request);

/* async.c: Linux AIO and io_uring. */
void report_aio_request(struct tracker *tracker, const struct call *call);
void report_aio_results(struct tracker *tracker, const struct call *call);
void report_unconfirmed(struct tracker *tracker);
void report_uring_transfer(struct tracker *tracker, const struct call *call);
void report_unfinished(struct tracker *tracker, const struct call *call);

/* sockets.c */
void report_socket(struct tracker *tracker, const struct call *call);
/* Spells a sockaddr; "" if it names nothing. */
void format_address(struct bytes sockaddr, char *text, size_t size);

/* daemons.c */
bool is_own_unix_peer(struct tracker *tracker, const char *address, pid_t peer_pid);
/* The same for a new peer. If it is another program, that is a blind spot. */
bool check_unix_peer(struct tracker *tracker, const struct call *call, const char *address, pid_t peer_pid);
/* These three do nothing unless the file is a FIFO. */
void note_fifo_made(struct tracker *tracker, const char *path, const char *kind);
void note_fifo_opened(struct tracker *tracker, const struct object *file);
void note_fifo_transfer(struct tracker *tracker, const struct event *transfer, uint64_t bytes);
/* A FIFO that was written, and that no recorded process read, is a blind spot. */
void report_served_fifos(struct tracker *tracker, int64_t time);
/* Whether it is a file in /proc of a process that is not recorded. `path` may be NULL. */
bool is_outside_process_file(struct tracker *tracker, const struct call *call, const char *path,
                             uint64_t device);

/* core_files.c */
/* The call's first operand is the process's working directory. */
void note_directory(struct tracker *tracker, const struct call *call);
/* `directory` may be NULL. */
void report_core_file(struct tracker *tracker, const struct call *call, const char *directory);

/* processes.c */
struct exec {
    struct bytes arguments; /* as the new program has them */
    uint32_t parent;
    bool scripted, cut;
    uint64_t code_start, loader_base;
};

void report_fork(struct tracker *tracker, const struct call *call, uint32_t parent, bool borrowing);
void report_exec(struct tracker *tracker, const struct call *call, const struct exec *exec);
void report_failed_exec(struct tracker *tracker, const struct call *call);
void report_exit(struct tracker *tracker, const struct call *call, int wait_status);
void report_kill(struct tracker *tracker, const struct call *call);
void report_delivery(struct tracker *tracker, const struct call *call, int number, int code, uint64_t detail);
void report_hidden(struct tracker *tracker, const struct call *call);
void report_intrusion(struct tracker *tracker, const struct call *call);
struct process *tracker_process(struct tracker *tracker, uint32_t pid);
bool tracker_ever_had(const struct tracker *tracker, uint32_t pid);

/* denials.c */
enum custody custody_after_exec(struct tracker *tracker, enum custody before, const struct event *exec);
enum custody custody_of(const struct tracker *tracker, uint32_t pid);
/* Reports the denial that an event may stand for. Returns whether the event is to be kept. */
bool screen_for_jail(struct tracker *tracker, const struct event *event);
void note_local_address(struct tracker *tracker, const struct call *call, const struct endpoint *endpoint);
/* For a call that found nothing at its path. */
void report_absent(struct tracker *tracker, const struct call *call);

/* memory.c */
void report_memory(struct tracker *tracker, const struct call *call);
void report_mprotect(struct tracker *tracker, const struct call *call);
/* For a process that was running before we attached. */
void report_existing_mappings(struct tracker *tracker, pid_t pid);

/* sampler.c: call it often; it decides when to look. */
void sample_memory(struct tracker *tracker);

/* crashes.c */
void note_code(struct tracker *tracker, const struct call *call, const struct object *file,
               struct region region);
void note_crash(struct tracker *tracker, const struct call *call, const struct snapshot *snapshot);
void report_crash(struct tracker *tracker, const struct call *call, struct process *process, int signal);
void free_process(void *process);
