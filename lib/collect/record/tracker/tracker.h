/*
 * The tracker turns system calls into events, whichever backend saw them.
 *
 * A backend (../ebpf, ../ptrace or ../strace) fills in a struct call and hands it to one of the functions
 * below. The tracker keeps what it takes to connect calls with each other: the live processes, their open
 * files and the I/O that is being coalesced. It resolves paths, decides what is a blind spot, and adds events
 * to the timeline.
 *
 * Outside this folder, use only this header and those that it includes. A tracker belongs to one thread.
 */
#pragma once

#include "collect/record/stage.h"
#include "collect/record/tracker/call.h"
#include "collect/record/tracker/mount_views.h"
#include "collect/record/tracker/syscalls.h"
#include "collect/session/timeline.h"
#include "collect/symbols/unwind.h"
#include "sys/processes.h"

#define REMEDY_EBPF "record it with eBPF, through sudo"

struct tracker;

struct tracker_options {
    /* The calls come from an old log, so today's files and processes say nothing about them. Only symbolic
     * links are still followed. */
    bool offline;
    bool translates_mounts;         /* the backend describes the files of every mount namespace */
    record_stage_maker *make_stage; /* may be NULL */

    /* As in struct recorder_options. The pattern must have passed tracker_check_line_pattern(). */
    const strings *variables;
    const char *line_pattern;
};

struct tracker *tracker_new(struct timeline *timeline, const struct tracker_options *options);
/* Reports what is still under way, and the totals of tracker_count(). */
void tracker_finish(struct tracker *tracker, int64_t time);
void tracker_free(struct tracker *tracker);
bool tracker_is_offline(const struct tracker *tracker);

/* System calls. */

/* Reports a call as its entry in the table of syscalls.c says. Most calls need nothing else. */
void tracker_call(struct tracker *tracker, const struct call *call);
/* The descriptor of the first operand is being closed, by close or by a dup2 that replaces it. */
void tracker_close(struct tracker *tracker, const struct call *call);
/* The process has the second operand as descriptor `call->result`, without having opened it. */
void tracker_inherit(struct tracker *tracker, const struct call *call);
/* An ioctl whose request is known only by its name. It is neither a clone nor one that sets attributes. */
void tracker_named_ioctl(struct tracker *tracker, const struct call *call, const struct file_object *file,
                         const char *request);
/* A backend makes one call of each request of an io_submit. The struct iocb is the call's blob, and these of
 * its values say more about it. */
enum {
    AIO_REQUEST_ADDRESS = 2,
    AIO_REQUEST_RACED = 3, /* another thread could have changed it before the kernel read it */
};

/* An io_uring operation whose completion was not seen. */
void tracker_unfinished(struct tracker *tracker, const struct call *call);
/* Adds to the totals of the system call with this name. */
void tracker_count(struct tracker *tracker, const char *name, uint64_t calls, uint64_t errors);

/* Coalesced reads and writes; see transfers.c. `totals->slot` says which of the thread's batches it is. */

/* The first calls of a batch, on the first operand. */
void tracker_io_start(struct tracker *tracker, const struct call *call, const struct batch_totals *totals);
/* Further calls of that batch. */
void tracker_io_continue(struct tracker *tracker, const struct call *call, const struct batch_totals *totals);

/* What processes print; see printed.c. Call these only if the tracker has a `line_pattern`. */

/* One call that wrote to descriptor 1 or 2. */
struct print {
    uint32_t fd;
    uint64_t written;  /* the call's result */
    struct bytes tail; /* the last MAX_PRINT_SIZE of those bytes; of binary data, its last sample is enough */
};

void tracker_print(struct tracker *tracker, const struct call *call, const struct print *print);
/* The process has written something to `fd` that the backend could not get. */
void tracker_print_gap(struct tracker *tracker, const struct call *call, uint32_t fd);
/* Fails if `pattern` does not compile. */
int tracker_check_line_pattern(const char *pattern);

/* Processes. */

struct exec {
    struct bytes arguments; /* as the new program has them, each ending in a NUL */
    uint32_t parent;
    bool scripted;                    /* the file began with #! */
    bool cut;                         /* some of the arguments are missing */
    uint64_t code_start, loader_base; /* where the kernel mapped the program and its loader; or 0 */
    const char *directory;            /* the working directory; NULL if it is not known */
    struct bytes
        environment;      /* like `arguments`, but the last may be cut short; only if variables are wanted */
    bool environment_cut; /* some of it is missing */
};

/* Follows a process whose fork was not seen. */
void tracker_adopt(struct tracker *tracker, uint32_t pid);
/* Reports the files that an adopted process has mapped already. */
void tracker_adopt_mappings(struct tracker *tracker, pid_t pid);
bool tracker_follows(const struct tracker *tracker, uint32_t pid);
bool tracker_follows_any(const struct tracker *tracker);
/* Adds the followed processes that are still alive. */
void tracker_members(const struct tracker *tracker, pids *members);

/* `call->pid` is the child. */
void tracker_fork(struct tracker *tracker, const struct call *call, uint32_t parent_pid, bool shares_memory);
/* A successful exec. The first operand is what was asked for, and the second is the program that runs. */
void tracker_exec(struct tracker *tracker, const struct call *call, const struct exec *exec);
/* The first operand is the process's working directory, where a core file would be written. */
void tracker_set_cwd(struct tracker *tracker, const struct call *call);
/* A signal is delivered. `detail` is si_pid or si_addr, as `code` says. */
void tracker_signal(struct tracker *tracker, const struct call *call, int number, int code, uint64_t detail);
/* Remembers an executable mapping of `file`, so that the frames of a crash can be named. */
void tracker_add_code(struct tracker *tracker, const struct call *call, const struct file_object *file,
                      struct region region);
/* The registers and stack at a signal that may prove fatal. */
void tracker_fault(struct tracker *tracker, const struct call *call, const struct snapshot *snapshot,
                   uint64_t python_state);
/*
 * Before a tracker_fault() that gives the address of the thread's PyThreadState: the call's blob is the
 * memory at `address`, which is whole blocks of a struct remote.
 */
void tracker_copy_memory(struct tracker *tracker, const struct call *call, uint64_t address);
/* `call->resident` is the most that the address space has had; `copied` is the bytes that it faulted in. */
void tracker_peak(struct tracker *tracker, const struct call *call, uint64_t copied);
void tracker_thread_exit(struct tracker *tracker, uint32_t tid);
void tracker_exit(struct tracker *tracker, const struct call *call, int wait_status);
/* Call it often; it decides when to read the processes' resident sizes. */
void tracker_sample_memory(struct tracker *tracker);

/* What being traced keeps a process from doing; see hindrances.c. */

enum hindrance {
    HINDRANCE_PTRACE,
    HINDRANCE_OWN_TRACER,
    HINDRANCE_PRIVILEGES,
    HINDRANCE_TRACER_KILLED,
};

void tracker_hindered(struct tracker *tracker, const struct call *call, enum hindrance hindrance);
/* The process has started the program at `path`, under a tracer that withholds any privileges which that has.
 */
void tracker_check_privileges(struct tracker *tracker, const struct call *call, const char *path);

/* What only the backend knows. */

void tracker_emit(struct tracker *tracker, const struct event *event);
/* Reports a blind spot, a few times at most for each reason. `remedy` may be NULL. */
void tracker_blind(struct tracker *tracker, const struct call *call, unsigned affects, const char *remedy,
                   const char *format, ...) PRINTF(5, 6);
/* Reports a blind spot as it is given, every time. */
void tracker_blind_always(struct tracker *tracker, struct blind_spot spot);

/* Paths and file identity, for what a backend cannot get from the kernel; see paths.c and volumes.c. */

/* Where an operand leads. The strings last until the same operand of another call is resolved. */
struct resolved_path {
    const char *path;
    const char *requested;   /* absolute, but with its links not followed; "" if that equals `path` */
    const char *lookup_path; /* as in struct translation */
    const char *lower;       /* likewise */
    const char *ns_path;     /* the path in the process's mount namespace, if a string was resolved in one */
    const char *kind;
    uint64_t device, inode, links;
    bool removed;
    bool certain; /* nothing puts `path` in doubt */
};

enum resolve_flag {
    /* Follow a link in the last component. */
    PATH_FOLLOW = 1 << 0,
    /* Find the file's kind and identity too. */
    PATH_STAT = 1 << 1,
    /* A change is attributed to the result, so any doubt about it is a blind spot. */
    PATH_RELIED_ON = 1 << 2,
    /* So is doubt about whether the last component was a link. */
    PATH_LAST_RELIED_ON = 1 << 3,
    /* Only make the path absolute. */
    PATH_LEXICAL = 1 << 4,
};

/* A file's identity as the kernel has it inside, which is not always what stat(2) gives. */
struct kernel_identity {
    uint64_t device, inode;
    uint64_t volume; /* the device of its btrfs subvolume, or 0 */
    uint32_t magic;  /* of its file system */
    mode_t mode;
};

/* Resolves `call->operands[index]`. `flags` are of enum resolve_flag. */
struct resolved_path tracker_resolve(struct tracker *tracker, const struct call *call, int index,
                                     unsigned flags);
/* Fills in the kind and identity of what is at `resolved->lookup_path` now, if anything is. */
void tracker_stat(const struct tracker *tracker, struct resolved_path *resolved);
/* Works out the file of a successful open from its path. `path` is its resolved path, or NULL to resolve the
 * first operand. The result's strings last as those of tracker_resolve() do. */
struct file_object tracker_infer_opened(struct tracker *tracker, const struct call *call, unsigned flags,
                                        const char *path);
/* Gives `file` the identity that stat(2) would. `opened` says that the call has just opened it. */
void tracker_identify(struct tracker *tracker, const struct call *call, const struct kernel_identity *kernel,
                      struct file_object *file, bool opened);
/* Reports which file system a device belongs to, if it is a volume. stat(2) gave the device for `path`. */
void tracker_note_device(struct tracker *tracker, int64_t time, const char *path, uint64_t device);
struct mount_views *tracker_mount_views(struct tracker *tracker);
/* As in struct record_stage; false if there is no stage. */
bool tracker_mounts_keep_paths(struct tracker *tracker, uint32_t pid);
