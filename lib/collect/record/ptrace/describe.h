/* Describes a traced thread's files, and adds the descriptions to messages. */
#pragma once

#include "collect/record/ptrace/descriptors.h"

/* Brings `task->view` up to date. */
void describe_view(struct tracer *tracer, struct traced_task *task);
void describe_file(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                   struct file_description *description);
void describe_mapped_file(struct tracer *tracer, struct traced_task *task, const struct mapping *mapping,
                          struct file_description *description);
void description_add(struct buf *message, int operand, const struct file_description *description);

/* Does both of those. */
void describe_into(struct tracer *tracer, struct traced_task *task, const struct descriptor_lookup *found,
                   struct buf *message, int operand);
/* Looks `fd` up first. Returns whether it was found. */
bool describe_descriptor_into(struct tracer *tracer, struct traced_task *task, int fd, struct buf *message,
                              int operand);
/* Adds the task's root directory, if that or its mounts are not the recorder's. */
void describe_root_into(struct tracer *tracer, struct traced_task *task, struct buf *message);

/* Reports a descriptor that the process has without having opened it. */
void describe_inherited(struct tracer *tracer, struct traced_task *task, int fd);
/* Keeps a description of each of the process's open files, for when /proc no longer shows them. */
void describe_for_later(struct tracer *tracer, struct traced_task *task);
