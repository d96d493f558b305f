/* Follows a process tree through the entries of a log, and gives the tracker what the eBPF backend would. */
#pragma once

#include "collect/record/strace/filter_check.h"
#include "collect/record/strace/line_parser.h"
#include "collect/record/strace/syntax.h"
#include "collect/record/strace/tasks.h"
#include "collect/record/tracker/tracker.h"

#define STRACE_COVERS (ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK)

struct follower {
    struct tracker *tracker;
    struct tasks tasks;
    struct map early; /* entries of tasks whose fork has not returned yet, by tid */
    size_t early_count;
    uint32_t root;
    bool held;     /* nothing counts until the first program starts */
    bool attached; /* tasks may turn up that no fork explains */
    bool root_ended;
    int root_status;
    struct omissions *omissions; /* NULL unless the log is imported */
    struct buf texts[OPERAND_COUNT], blob, note;
};

/* One call being worked on. */
struct step {
    struct follower *follower;
    struct task *task;
    const struct spelled_call *spelled;
    struct call call;
};

/* follower.c. It takes over the tracker. */
struct follower *follower_new(struct tracker *tracker, uint32_t root, const char *directory);
void follower_take(struct follower *follower, const struct entry *entry);
/* Returns whether every task was followed to its end. */
bool follower_finish(struct follower *follower, int64_t time);
void follower_free(struct follower *follower);
DEFINE_CLEANUP(follower)
/* The new task's id if this is a fork or clone that made one; otherwise 0. */
uint32_t spelled_child(const struct spelled_call *spelled);
/* Appends an exec's arguments as a list. False if the log has only their start. */
bool spelled_arguments(const struct spelled_call *spelled, struct buf *list);

/* calls.c: every call but a fork. */
void follow_call(struct step *step);

/* illegible.c. `what` names the argument that the log does not show. */
void report_illegible(struct step *step, unsigned aspects, const char *what);
/* Returns whether one of the operands that were loaded is such a path. `aspects` are those of a success. */
bool report_illegible_paths(struct step *step, unsigned aspects);

/* hindrances.c: each reports a process that the tracer gets in the way of. */
void check_hindered_ptrace(struct step *step);
void check_hindered_fork(struct step *step, uint64_t flags);
void check_hindered_program(struct step *step, const char *path);

/* procfs.c, for an open whose operands are loaded. */
/* The open file that it names by its descriptor, as /dev/stdout and /dev/fd/63 do; or NULL. */
struct description *procfs_reopened(struct step *step);
/* The file of /proc that it opened, which the caller frees; NULL if it opened something else. */
char *procfs_opened_path(struct step *step);

/* descriptors.c */
/* Adds the descriptor that is spelled. `fallback` is the note to go by in a log without -y; NULL leaves its
 * file unknown. */
struct description *step_add_descriptor(struct step *step, const char *spelled, const char *fallback,
                                        bool cloexec);
/* What a descriptor, as spelled, leads to. One that is not known is added, from what -y says of it. */
struct description *step_description(struct step *step, const char *spelled);
/* Gives the call its operands, as the rule says. */
void step_load_operands(struct step *step);
/* A file as /proc/PID/fd or -y names it. Its strings are `note` and `endpoint`. */
struct file_object object_from_note(const struct tracker *tracker, char *note, struct endpoint *endpoint);
struct endpoint endpoint_of_type(uint64_t family, uint64_t type);
void follow_open(struct step *step);
void follow_close(struct step *step);
void follow_close_range(struct step *step);
void follow_dup(struct step *step);
void follow_chdir(struct step *step);
void follow_seek(struct step *step);
void follow_new_descriptors(struct step *step);

/* sockets.c */
void follow_socket_call(struct step *step);
/* Leaves in the follower's blob where a send went, if the call says so. `address` is its spelling, or NULL.
 * Returns false, having reported a blind spot, if the peer is not known. */
bool find_destination(struct step *step, struct description *socket, const char *address);

/* transfers.c */
void follow_transfer(struct step *step);
void follow_ioctl(struct step *step);
