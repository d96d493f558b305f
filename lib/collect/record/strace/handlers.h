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
