/* The state of the tracer's process, which all of its files share. tracer.c explains the whole. */
#pragma once

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "base/map.h"
#include "collect/record/ebpf/recorder.h"
#include "collect/record/ptrace/filter.h"
#include "collect/record/ptrace/message.h"
#include "collect/record/ptrace/pairing.h"
#include "collect/record/ptrace/ring.h"
#include "collect/record/tracker/tracker.h"

#define TRACE_OPTIONS \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/* What the recorder asks of the tracer. */
struct tracer_setup {
    const struct scope *scope;
    const struct recorder_options *options;
    pid_t recorder;
    struct stop_choice choice;
    struct call_plan plans[RULE_COUNT];
    bool captures_traffic;
    struct shared_ring *ring;
    struct hold_server *hold_server;
    int socket; /* the tracer's end of a stream socket to the recorder */
};

/* What statx(2) says of a file, in the encodings that events use. */
struct file_status {
    mode_t mode;
    uint64_t device, inode, size, links, special_device, mount_id;
    int64_t born; /* by the wall clock; 0 if the file system does not say */
};

/* A file as a message gives it. Zero it to begin. */
struct file_description {
    struct file_facts facts;
    struct buf path, fs_path;
    struct socket_facts socket; /* only for FILE_KIND_SOCKET */
};

/* An open file description of the kernel, as far as we can tell them apart. Its address is its key. */
struct open_file {
    unsigned references;
    uint64_t device, inode;
    unsigned flags;                /* O_APPEND and the like, as last seen */
    char *long_path;               /* set by its open, if /proc cannot show a path of this length */
    struct socket_facts *socket;   /* as last seen; may be NULL */
    struct kept_description *kept; /* from just before a process stopped being dumpable; may be NULL */
};

struct kept_description {
    struct file_status status;
    struct file_description description;
};

/* A descriptor that has been looked up. */
struct descriptor_lookup {
    int fd;
    struct file_status status;
    struct open_file *file; /* NULL for a directory that is not open; valid until the stop ends */
    bool from_memory;       /* the process is not dumpable, so this is `file->kept` */
};

/* What dup2 and dup3 have done to the descriptors that are alike modulo REPLACEMENT_SLOTS. */
struct replacement {
    unsigned under_way;
    uint64_t number; /* the process's `replacement_count` when the last of them returned */
};

#define REPLACEMENT_SLOTS 64

struct traced_process {
    pid_t pid;
    unsigned threads, exiting_threads;
    int pidfd;        /* -1 until it is needed */
    struct map files; /* a struct open_file by descriptor; descriptors.c says how far to trust it */

    struct replacement replacements[REPLACEMENT_SLOTS];
    uint64_t replacement_count;

    uint64_t heap_start; /* 0 until it is needed */

    bool peak_reported;        /* as it exited */
    bool awaiting_exec;        /* it is the command, and is still running our own code */
    bool shares_files;         /* with another process, as after CLONE_FILES */
    bool every_call;           /* our filter cannot be relied on, or it has none; see calls.c */
    bool hidden;               /* it has asked not to be dumpable, and stops at every call too */
    bool reads_randomness;     /* it may have /dev/urandom or the like open, whose reads a pack needs */
    bool stops_for_randomness; /* so it stops at every call, since the filter lets reads pass */
    bool files_kept;           /* each file that it can change without a blind spot has `kept` */
};

/* The mounts and the root directory that a thread has. */
struct task_view {
    uint64_t generation;      /* of struct mount_tables, when this was found */
    uint32_t mount_namespace; /* 0 is the recorder's */
    bool other_root;          /* the root directory or the mounts are not the recorder's */
    struct file_description root;
};

/* One of a thread's batches of reads or writes; see tracker/transfers.c. */
struct transfer_slot {
    struct file_description description;
    unsigned rule, error;
    bool started; /* the recorder has had the TRACE_IO_START of this file, rule and error */
    uint64_t next_offset;
};

/* A system call between its entry and its return. */
struct pending_call {
    bool entered;      /* the last stop was its syscall-enter-stop */
    bool only_counted; /* if its return is seen, that only counts an error */
    bool awaited;      /* its return is wanted */
    bool denied;       /* the kernel has refused us something of it, as for a process that is not dumpable */
    bool compat;
    bool packing_awaits;          /* packing.c wants its return, whether or not `awaited` is set */
    bool held;                    /* the task stays stopped until packing.c resumes it */
    bool wanted;                  /* it is to make events */
    bool replacing;               /* it is counted in a struct replacement */
    uint64_t replacements_before; /* the process's `replacement_count` on entry */
    unsigned rule;
    uint64_t values[VALUE_COUNT];
    struct buf message;  /* with the items that were gathered on entry */
    struct buf texts[2]; /* the paths of its operands */

    struct {
        bool found;
        struct file_status status;
        uint64_t position;
    } descriptors[2]; /* what the operands led to on entry */

    uint64_t flags;           /* of an open or a clone */
    struct timespec deadline; /* as the command gave it, while a replay has put another in its place */
    uint64_t chowned_inode;   /* in a replay; 0 if the file is not the root's */
    size_t argument_count;    /* of an exec; SIZE_MAX if it is not known */

    /* For an open with O_CREAT. */
    enum {
        PRESENCE_UNKNOWN,
        PRESENCE_ABSENT,
        PRESENCE_PRESENT
    } presence;
    int64_t began_by_wall_clock;
    uint64_t creations_before; /* tracer->creation_count on entry */
};

struct traced_task {
    pid_t tid;
    struct traced_process *process;
    bool exiting;                   /* it has come to its PTRACE_EVENT_EXIT stop */
    struct live_thread *packed;     /* NULL unless a pack is being made */
    struct debugged_task *debugged; /* NULL unless gdb's breakpoints concern it */
    struct task_view view;
    struct pending_call call;
    struct transfer_slot slots[BATCH_SLOTS];
};

/* Two opens that race to create a file have at most this many other creations between them. */
#define RECENT_CREATIONS 64

/* What waitpid(2) has said of a task. */
struct wait_report {
    pid_t tid;
    int status;
};

struct tracer {
    const struct tracer_setup *setup;
    int proc;                  /* the directory /proc */
    bool recording;            /* false once the recorder has finished or gone, when calls only pass */
    bool withholds_privileges; /* set-user-id bits and capabilities have no effect under us */
    struct buf message, scratch;
    struct file_description description; /* scratch space */

    VEC(struct wait_report) reports; /* those that have yet to be handled */
    struct map tasks;                /* a struct traced_task by tid */
    struct map early_tasks; /* the wait status of each that stopped or ended before its creator reported it */
    struct mount_tables *mount_tables;
    struct pairing pairing;
    struct packing *packing; /* NULL unless a pack is being made */
    struct gdb_stub *stub;   /* NULL unless a process of a replay is to be debugged */
    struct cores cores;      /* with our own descriptors; `slots` is NULL if no cores are wanted */
    struct call_totals counts[RULE_COUNT];

    bool mprotect_matters; /* a file that is open for writing has been mapped shared but read-only */
    bool serves_fuse;      /* a traced process has /dev/fuse open, so looking a path up could wait for it */
    bool can_borrow;       /* pidfd_getfd(2) is allowed */
    struct map unix_peers; /* without that, the peer of each unix socket that may lead outside, by inode */
    struct map forbidden;  /* the set of device and inode that must not be opened for reading */
    bool violated;         /* one of those has been */

    struct file_status creations[RECENT_CREATIONS];
    uint64_t creation_count;
};

/* Begins a message about `task` in tracer->message. */
struct trace_message *tracer_begin(struct tracer *tracer, const struct traced_task *task,
                                   enum trace_message_kind kind);
/* Stamps a message with the time, and sends it. */
void tracer_send(struct tracer *tracer, struct buf *message);
/* Reports a blind spot of the task's current call, unless `affects` is empty. */
void tracer_report_gap(struct tracer *tracer, const struct traced_task *task, enum trace_gap reason,
                       unsigned affects);
void tracer_report_hindered(struct tracer *tracer, const struct traced_task *task, enum hindrance hindrance);

static inline const struct syscall *pending_syscall(const struct tracer *tracer,
                                                    const struct traced_task *task)
{
    return tracer->setup->plans[task->call.rule].syscall;
}

/* Whether the task's current call is an mmap through which a file could be changed. */
static inline bool task_maps_file_shared(const struct tracer *tracer, const struct traced_task *task)
{
    return pending_syscall(tracer, task)->rule.action == ACTION_MMAP &&
           (task->call.values[ARG4] & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED;
}

/* Whether anything but the task itself can change its descriptors or its memory during a call. */
static inline bool task_can_race(const struct traced_task *task)
{
    return task->process->threads > 1 || task->process->shares_files;
}

/* The size of a pointer in the ABI of the task's current call. */
static inline size_t task_word_size(const struct traced_task *task)
{
    return task->call.compat ? sizeof(uint32_t) : sizeof(uint64_t);
}
