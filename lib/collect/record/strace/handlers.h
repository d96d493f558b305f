/* The functions that interpret calls. Each updates the model in tasks.h and gives the call to the tracker. */
#pragma once

#include "collect/record/strace/step.h"

/* calls.c. It takes every call but a successful fork, and chooses one of the handlers below. */
void dispatch_call(struct step *step);

/* descriptors.c */
void handle_close(struct step *step);
void handle_close_range(struct step *step);
void handle_dup(struct step *step);
void handle_fcntl(struct step *step);
void handle_chdir(struct step *step);
void handle_seek(struct step *step);
void handle_new_descriptors(struct step *step);

/* exec.c */
void handle_exec(struct step *step);
/* Appends the arguments of an exec, each ending in a NUL. Returns false if the log does not show them all. */
bool read_exec_arguments(const struct call_text *text, struct buf *list);

/* namespaces.c */

/* A directory entry, by the name that it has in every mount namespace. */
struct entry_name {
    uint64_t device;
    char *fs_path; /* NULL if it is not known, or if no namespace needs it */
};

bool shares_our_mounts(uint32_t pid);
/* Gives `task` a new mount namespace, if these flags of clone or unshare ask for one. */
void enter_new_namespace(struct step *step, struct task *task, uint64_t flags);
/* Handles every call that changes mounts, and setns. */
void handle_mount(struct step *step);
struct entry_name find_entry_name(struct step *step, const struct resolved_path *resolved);
void entry_name_cleanup(struct entry_name *name);
void follow_removal(struct step *step, const struct entry_name *name);
void follow_rename(struct step *step, const struct entry_name *from, const struct entry_name *to,
                   bool exchanged);

/* opens.c */
void handle_open(struct step *step);

/* sockets.c */
void handle_connect(struct step *step);
void handle_bind(struct step *step);
void handle_accept(struct step *step);
void handle_getsockname(struct step *step);

/* transfers.c */
void handle_transfer(struct step *step);
void handle_ioctl(struct step *step);
/* Appends as much as the log shows of a buffer or an array of struct iovec. */
void read_written_data(const char *text, struct buf *data);
