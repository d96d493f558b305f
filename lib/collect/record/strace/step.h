/* The call that is being interpreted, and the helpers that its handlers share. */
#pragma once

#include "collect/record/strace/interpreter.h"

/* The interpretation of one entry. */
struct step {
    struct interpreter *interpreter;
    struct tracker *tracker;      /* the interpreter's */
    struct tasks *tasks;          /* likewise */
    struct task *task;            /* the thread that made the call */
    const struct call_text *text; /* the call as the log has it */
    struct call call;             /* the call as the tracker will get it */
};

/* operands.c. In these, `text` is a descriptor as the log prints it, with any annotation. */

/* Returns what a descriptor or AT_FDCWD leads to. One that is not in the task's table is added to it. */
struct description *step_description(struct step *step, const char *text);
/* Makes a description from the annotation or, if there is none, from `fallback`. If that is NULL too, the
 * file is unknown. The caller must put the result in a table. */
struct description *step_describe(struct step *step, const char *text, const char *fallback);
/* Puts the result of step_describe() in the task's table. */
struct description *step_add_descriptor(struct step *step, const char *text, const char *fallback,
                                        bool cloexec);
/* Fills in `step->call.operands`, as the call's rule says. */
void step_load_operands(struct step *step);
/* Describes a file from its annotation or its link in /proc/PID/fd. The result points into `annotation`,
 * which may be overwritten, and for a socket to `endpoint`. */
struct file_object object_from_annotation(const struct tracker *tracker, char *annotation,
                                          struct endpoint *endpoint);
/* Returns the endpoint of a new socket. The arguments are those of socket(2). */
struct endpoint endpoint_of_type(uint64_t family, uint64_t type);

/* sockets.c */

/* Puts the destination of a send in the interpreter's `sockaddr`, if the call gives one. `address` is its
 * text, or NULL. Returns false, having reported a blind spot, if the peer is not known. */
bool find_destination(struct step *step, struct description *socket, const char *address);

/* procfs.c. These take an open whose operands are loaded. */

/* Returns the open file that the path names by its descriptor, as /dev/stdout and /dev/fd/63 do, or NULL. */
struct description *procfs_reopened(struct step *step);
/* Returns the path of the file in /proc that was opened, which the caller frees, or NULL for any other. */
char *procfs_opened_path(struct step *step);

/* These take a path in /proc, with no links followed from there on. */
bool procfs_passes_magic_link(const char *path);
bool procfs_is_own_program(const struct task *task, const char *path);

/* undecoded.c */

/* Reports a blind spot. `what` names the argument that the log does not show. */
void report_undecoded(struct step *step, unsigned aspects, const char *what);
/* Returns whether a loaded operand has a path that the log does not show, and reports it if that matters.
 * `aspects` are those that the call affects when it succeeds. */
bool report_undecoded_paths(struct step *step, unsigned aspects);
