/* Looks up what a traced thread's descriptors lead to. */
#pragma once

#include <fcntl.h>

#include "collect/record/ptrace/state.h"

/* Besides AT_FDCWD, these stand for files that a thread has without a descriptor. */
#define FD_OF_ROOT (AT_FDCWD - 1)
#define FD_OF_PROGRAM (AT_FDCWD - 2)

/* The magic link of a descriptor, relative to /proc. */
struct proc_link {
    char text[48];
};

struct proc_link descriptor_link(const struct traced_task *task, int fd);
/* Sets errno if it fails. */
bool file_status_read(int directory, const char *path, int flags, struct file_status *status);

static inline bool file_status_same(const struct file_status *a, const struct file_status *b)
{
    return a->device == b->device && a->inode == b->inode;
}

/* Returns false if `fd` is not open, or if the kernel will not say, which sets `task->call.denied`. */
bool descriptor_find(struct tracer *tracer, struct traced_task *task, int fd,
                     struct descriptor_lookup *found);
/* The same for a descriptor that has just been given a new open file. */
bool descriptor_find_new(struct tracer *tracer, struct traced_task *task, int fd,
                         struct descriptor_lookup *found);
/* Returns the file position, and brings `found->file->flags` up to date. */
uint64_t descriptor_read_state(struct tracer *tracer, const struct traced_task *task,
                               const struct descriptor_lookup *found);
/* Appends the descriptors that the task has. */
void descriptors_list(const struct traced_task *task, pids *fds);

void descriptors_forget(struct traced_process *process, uint32_t first, uint32_t last);
void descriptors_duplicate(struct traced_process *process, int from, int to);
/* Gives a new process the descriptors of its parent. */
void descriptors_inherit(struct traced_process *child, const struct traced_process *parent);

void file_description_copy(struct file_description *to, const struct file_description *from);
void file_description_cleanup(struct file_description *description);
