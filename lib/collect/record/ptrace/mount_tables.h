/* Finds out through which mounts a traced thread has reached a file. */
#pragma once

#include "collect/record/ptrace/state.h"

struct mount_tables *mount_tables_new(void);
/* A call may have changed a table, or which table or root directory a thread has. */
void mount_tables_invalidate(struct mount_tables *tables);
/* A rename may have changed the paths in a table. */
void mount_tables_note_rename(struct mount_tables *tables);

/* Brings `task->view` up to date, apart from its `root`, and sends the recorder the task's table if that is
 * new. Returns whether anything may have changed. */
bool mount_tables_refresh(struct tracer *tracer, struct traced_task *task);
/* Whether the mount is in a table that has been read. */
bool mount_tables_know(const struct mount_tables *tables, uint64_t mount_id);
/* Takes a file whose `path` is as /proc shows it, and fills in what the recorder needs to translate that.
 * Returns false if the file's mount is in no namespace that we can see. */
bool mount_tables_locate(struct tracer *tracer, struct traced_task *task, uint64_t mount_id,
                         struct file_description *file);
